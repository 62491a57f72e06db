// The tables of a loaded module, which stay valid for as long as it is loaded.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace cudapool {

struct DynamicSection {
  explicit DynamicSection(const dl_phdr_info& module) noexcept;

  [[nodiscard]] std::string_view name_of(const Elf64_Sym& symbol) const {
    return names + symbol.st_name;
  }
  // Null unless the module itself defines the name.
  [[nodiscard]] const Elf64_Sym* find(std::string_view name) const noexcept;
  [[nodiscard]] std::span<const Elf64_Sym> all_symbols() const noexcept;

  const Elf64_Sym* symbols = nullptr;
  const char* names = nullptr;
  const std::uint32_t* gnu_hash = nullptr;
  const std::uint32_t* old_hash = nullptr;
  // The relocations that may name a symbol: of data, and of calls.
  std::span<const Elf64_Rela> data_imports;
  std::span<const Elf64_Rela> call_imports;
};

// Null unless the module itself defines the name. Unlike dlsym, it sees a module in any scope,
// leaves dlerror alone, and doesn't wait for another thread's dlopen to run its constructors.
// It is for a callback of dl_iterate_phdr, during which no module goes away.
void* export_of(const dl_phdr_info& module, std::string_view name) noexcept;

// The loaded segment that holds `address`, or null.
const Elf64_Phdr* segment_at(const dl_phdr_info& module, const void* address) noexcept;

// Calls `stop(module)` for each module in the order of loading, until it gives true.
template <typename Stop>
bool any_module(const Stop& stop) noexcept {
  const auto visit = [](dl_phdr_info* module, std::size_t, void* data) {
    return (*static_cast<const Stop*>(data))(*module) ? 1 : 0;
  };
  return dl_iterate_phdr(visit, const_cast<Stop*>(&stop)) != 0;
}

// Calls `visit(function, module)` for each definition of `name` in a module that was loaded after
// this library. The modules before it have had their turn.
template <typename Visit>
void for_each_later_export(const char* name, const Visit& visit) {
  bool is_later = false;
  any_module([&](const dl_phdr_info& module) {
    if (void* function = is_later ? export_of(module, name) : nullptr) visit(function, module);
    is_later = is_later || segment_at(module, reinterpret_cast<const void*>(&export_of)) != nullptr;
    return false;
  });
}

}  // namespace cudapool
