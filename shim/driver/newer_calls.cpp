#include "shim/driver/newer_calls.hpp"

#include <link.h>

#include <algorithm>
#include <array>
#include <span>

#include "shim/driver/symbols.hpp"

namespace cudapool {
namespace {

bool is_in_table(std::string_view name) {
#define CUDAPOOL_NAME(symbol, ...) #symbol,
  static constexpr std::array names{
      CUDAPOOL_DRIVER_SYMBOLS(CUDAPOOL_NAME, CUDAPOOL_NAME, CUDAPOOL_NAME)};
#undef CUDAPOOL_NAME
  return std::find(names.begin(), names.end(), name) != names.end();
}

// The table that an entry of the dynamic section names, or null.
template <typename Table>
const Table* dynamic_table(const dl_phdr_info& module, ElfW(Sxword) tag) {
  for (const auto& segment : std::span{module.dlpi_phdr, module.dlpi_phnum}) {
    if (segment.p_type != PT_DYNAMIC) continue;
    const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(module.dlpi_addr + segment.p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
    if (entry->d_tag == DT_NULL) return nullptr;
    // The loader relocates the section only where it is writable.
    const ElfW(Addr) bias = (segment.p_flags & PF_W) != 0 ? 0 : module.dlpi_addr;
    return reinterpret_cast<const Table*>(entry->d_un.d_ptr + bias);
  }
  return nullptr;
}

// Undefined symbols precede those that the GNU hash table covers. The second word of that table
// says where they end, and that of the older table how many symbols there are.
const char* newer_capture_call_in(const dl_phdr_info& module) {
  const auto* hash = dynamic_table<ElfW(Word)>(module, DT_GNU_HASH);
  if (hash == nullptr) hash = dynamic_table<ElfW(Word)>(module, DT_HASH);
  const auto* symbols = dynamic_table<ElfW(Sym)>(module, DT_SYMTAB);
  const auto* names = dynamic_table<char>(module, DT_STRTAB);
  if (hash == nullptr || symbols == nullptr || names == nullptr) return nullptr;
  for (const auto& symbol : std::span{symbols, hash[1]}) {
    const char* name = names + symbol.st_name;
    if (symbol.st_shndx == SHN_UNDEF && names_a_capture_call(name) && !is_in_table(name)) {
      return name;
    }
  }
  return nullptr;
}

}  // namespace

bool names_a_capture_call(std::string_view name) noexcept {
  return name.starts_with("cuStreamBegin");
}

std::string NewerCalls::newly_linked_capture_call() {
  struct Search {
    std::uint64_t loaded_before;
    std::uint64_t loaded = 0;
    std::array<char, 128> name{};
  } search{modules_loaded_};
  const auto visit = [](dl_phdr_info* module, std::size_t, void* data) {
    auto& own = *static_cast<Search*>(data);
    own.loaded = module->dlpi_adds;
    if (own.loaded == own.loaded_before) return 1;
    const char* name = newer_capture_call_in(*module);
    if (name != nullptr) std::string_view{name}.copy(own.name.data(), own.name.size() - 1);
    return name != nullptr ? 1 : 0;
  };
  if (!found_) dl_iterate_phdr(visit, &search);
  std::string name = search.name.data();
  modules_loaded_ = search.loaded;
  found_ = found_ || !name.empty();
  return name;
}

}  // namespace cudapool
