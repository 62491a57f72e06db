#include "shim/entry/real_runtime.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstring>

#include "shim/platform/loader.hpp"
#include "shim/platform/own_stack.hpp"

namespace cudapool {
namespace {

using Path = std::array<char, PATH_MAX>;

// The path of the first loaded module that `test` accepts; empty for the program itself.
template <typename Test>
bool find_module(Path& path, const Test& test) {
  struct Search {
    Path& path;
    const Test& test;
  } search{path, test};
  const auto visit = [](dl_phdr_info* module, std::size_t, void* data) {
    auto& own = *static_cast<Search*>(data);
    if (module->dlpi_name == nullptr || !own.test(*module)) return 0;
    std::strncpy(own.path.data(), module->dlpi_name, own.path.size() - 1);
    return 1;
  };
  return dl_iterate_phdr(visit, &search) != 0;
}

bool module_holds(const dl_phdr_info& module, const void* address) {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - module.dlpi_addr;
  for (int index = 0; index < module.dlpi_phnum; ++index) {
    const auto& segment = module.dlpi_phdr[index];
    if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) return true;
  }
  return false;
}

bool is_runtime_module(const dl_phdr_info& module) {
  return std::strstr(module.dlpi_name, "libcudart") != nullptr;
}

// Searches a module and what it depends on.
void* find_in(const char* path, int flags, const char* name) {
  void* module = path[0] != '\0' ? dlopen(path, RTLD_LAZY | flags) : nullptr;
  if (module == nullptr) return nullptr;
  void* function = libc_dlsym()(module, name);
  const bool is_own =
      function != nullptr &&
      module_of(function) == module_of(reinterpret_cast<void*>(&real_runtime_function));
  if (is_own) function = nullptr;
  // The runtime stays loaded for as long as its functions are remembered.
  Dl_info runtime{};
  if (function != nullptr && dladdr(function, &runtime) != 0) {
    dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  }
  dlclose(module);
  return function;
}

// One process may hold two runtimes, or one that was loaded RTLD_LOCAL, so the caller's own
// dependencies come first.
void* search_for(const char* name, const void* caller) {
  Path path{};
  void* function = nullptr;
  if (find_module(path, [&](const dl_phdr_info& module) { return module_holds(module, caller); })) {
    function = find_in(path.data(), RTLD_NOLOAD, name);
  }
  if (function == nullptr) function = libc_dlsym()(RTLD_NEXT, name);
  if (function == nullptr && find_module(path, is_runtime_module)) {
    function = find_in(path.data(), RTLD_NOLOAD, name);
  }
  // Linked with -lcudapool, a program that calls nothing else may have lost its runtime.
  for (const char* runtime : {"libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"}) {
    if (function == nullptr) function = find_in(runtime, 0, name);
  }
  dlerror();
  return function;
}

}  // namespace

void* real_runtime_function(const char* name, const void* caller) noexcept {
  struct Remembered {
    const char* name;
    std::uintptr_t page;
    void* function;
  };
  constexpr unsigned page_bits = 12;
  static constinit thread_local std::array<Remembered, 13> remembered{};

  const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(caller) >> page_bits;
  Remembered& entry =
      remembered[(page + reinterpret_cast<std::uintptr_t>(name)) % remembered.size()];
  if (entry.name != name || entry.page != page || entry.function == nullptr) {
    const int saved_errno = errno;
    on_own_stack([&] { entry = {name, page, search_for(name, caller)}; });
    errno = saved_errno;
  }
  return entry.function;
}

bool is_any_runtime_loaded() noexcept {
  const auto visit = [](dl_phdr_info* module, std::size_t, void*) {
    return module->dlpi_name != nullptr && is_runtime_module(*module) ? 1 : 0;
  };
  return dl_iterate_phdr(visit, nullptr) != 0;
}

}  // namespace cudapool
