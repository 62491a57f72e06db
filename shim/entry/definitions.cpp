#include "shim/entry/definitions.hpp"

#include <dlfcn.h>

#include <array>
#include <climits>
#include <cstring>

#include "allocator/base/hash_slot.hpp"
#include "shim/entry/lookup.hpp"
#include "shim/platform/dynamic_section.hpp"
#include "shim/platform/kept_errno.hpp"
#include "shim/platform/loader.hpp"
#include "shim/platform/own_stack.hpp"

namespace cudapool {
namespace {

struct Definition {
  void* function = nullptr;
  bool is_hook = false;  // it is in neither the driver nor a runtime
};

template <typename Visit>
void for_each_later_definition(const char* name, const Visit& visit) {
  for_each_later_export(name, [&](void* function, const dl_phdr_info& module) {
    const std::string_view path = module.dlpi_name;
    const std::string_view file = path.substr(path.rfind('/') + 1);
    visit(Definition{function, !file.starts_with("libcudart") && !file.starts_with("libcuda.")});
  });
}

// Searches the caller's module and what that depends on.
void* find_near(const void* caller, const char* name) {
  std::array<char, PATH_MAX> path{};
  any_module([&](const dl_phdr_info& module) {
    if (segment_at(module, caller) == nullptr) return false;
    std::strncpy(path.data(), module.dlpi_name, path.size() - 1);
    return true;
  });
  void* module = path[0] != '\0' ? dlopen(path.data(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (module == nullptr) return nullptr;
  void* function = libc_dlsym()(module, name);
  dlclose(module);
  return function;
}

// One process may hold two runtimes, or libraries that were loaded RTLD_LOCAL, so the caller's own
// dependencies come first. But a hook that misses a free goes wrong, so one in either scope wins.
void* choose_among_several(const char* name, const void* caller) {
  const void* global = libc_dlsym()(RTLD_NEXT, name);
  const void* near = find_near(caller, name);
  dlerror();
  void* best = nullptr;
  int best_rank = 0;
  for_each_later_definition(name, [&](const Definition& each) {
    const bool is_global = each.function == global;
    const bool is_near = each.function == near;
    const int rank = each.is_hook ? (is_global ? 5
                                     : is_near ? 4
                                               : 0)
                                  : (is_near     ? 3
                                     : is_global ? 2
                                                 : 1);
    if (rank <= best_rank) return;
    best = each.function;
    best_rank = rank;
  });
  return best;
}

// Linked with -lcudapool, a program that calls nothing else may have lost its runtime.
void* load_runtime_for(const char* name) {
  void* function = nullptr;
  for (const char* runtime : {"libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"}) {
    void* module = function == nullptr ? dlopen(runtime, RTLD_LAZY) : nullptr;
    if (module != nullptr) function = libc_dlsym()(module, name);
  }
  dlerror();
  return function;
}

// A module stays loaded for as long as its functions are remembered. That takes the loader's lock,
// which a constructor that waits for this thread may hold, so it is done once.
void keep_loaded(const void* function) {
  static constinit std::array<std::atomic<const void*>, 16> kept{};
  std::array<char, PATH_MAX> path{};
  any_module([&](const dl_phdr_info& module) {
    if (segment_at(module, function) == nullptr) return false;
    if (segment_at(module, &driver_entries) != nullptr) return true;
    for (auto& slot : kept) {
      const void* earlier = nullptr;
      if (slot.compare_exchange_strong(earlier, module.dlpi_phdr)) break;
      if (earlier == module.dlpi_phdr) return true;
    }
    std::strncpy(path.data(), module.dlpi_name, path.size() - 1);
    return true;
  });
  if (path[0] != '\0') dlopen(path.data(), RTLD_LAZY | RTLD_NOLOAD);
}

// By name and by the caller's page. Entries are never changed, so reading takes no lock.
struct Remembered {
  std::atomic<std::uint64_t> key{0};
  std::atomic<void*> function{nullptr};
};
constexpr unsigned remembered_bits = 12;
constinit std::array<Remembered, std::size_t{1} << remembered_bits> remembered{};

[[gnu::noinline]] void* search_and_remember(const char* name, const void* caller,
                                            Remembered* entry) {
  const KeptErrno kept;
  void* function = nullptr;
  on_own_stack([&] {
    function = find_next_definition(name, caller);
    if (function == nullptr && std::string_view{name}.starts_with("cuda")) {
      function = load_runtime_for(name);
    }
    if (function != nullptr) keep_loaded(function);
  });
  if (entry != nullptr) entry->function.store(function, std::memory_order_release);
  return function;
}

}  // namespace

void* find_next_definition(const char* name, const void* caller) noexcept {
  const bool is_of_driver = hooked_symbol(name) != nullptr;
  if (is_of_driver) intercept_driver();
  int count = 0;
  void* function = nullptr;
  for_each_later_definition(name, [&](const Definition& each) {
    ++count;
    function = each.function;
  });
  if (count > 1) function = choose_among_several(name, caller);
  return is_of_driver ? hook_for(function, caller) : function;
}

void* next_definition(const char* name, const void* caller) noexcept {
  // The names lie within 16 MiB of each other, and a caller's page has 40 bits or fewer.
  constexpr unsigned name_bits = 24;
  constexpr unsigned page_bits = 12;
  constexpr std::size_t most_probes = 16;
  const std::uint64_t key = (reinterpret_cast<std::uintptr_t>(caller) >> page_bits << name_bits) |
                            (reinterpret_cast<std::uintptr_t>(name) % (1U << name_bits));
  for (std::size_t probe = 0; probe < most_probes; ++probe) {
    Remembered& entry = remembered[(hash_slot(key, remembered_bits) + probe) % remembered.size()];
    std::uint64_t seen = entry.key.load(std::memory_order_relaxed);
    if (seen == 0 && entry.key.compare_exchange_strong(seen, key)) seen = key;
    if (seen != key) continue;
    void* function = entry.function.load(std::memory_order_acquire);
    return function != nullptr ? function : search_and_remember(name, caller, &entry);
  }
  return search_and_remember(name, caller, nullptr);
}

}  // namespace cudapool
