#include "shim/platform/exports.hpp"

#include <cstdint>
#include <span>

namespace cudapool {
namespace {

struct SymbolTables {
  const Elf64_Sym* symbols = nullptr;
  const char* names = nullptr;
  const std::uint32_t* gnu_hash = nullptr;
  const std::uint32_t* old_hash = nullptr;

  [[nodiscard]] bool defines(std::uint32_t index, std::string_view name) const {
    return symbols[index].st_shndx != SHN_UNDEF && name == names + symbols[index].st_name;
  }
};

SymbolTables symbol_tables_of(const dl_phdr_info& module) {
  SymbolTables tables;
  for (const auto& segment : std::span{module.dlpi_phdr, module.dlpi_phnum}) {
    if (segment.p_type != PT_DYNAMIC) continue;
    const auto* entry = reinterpret_cast<const Elf64_Dyn*>(module.dlpi_addr + segment.p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) {
      // The loader turns offsets into addresses only where the segment can be written.
      const std::uintptr_t given = entry->d_un.d_ptr;
      const std::uintptr_t at = (segment.p_flags & PF_W) != 0 ? given : given + module.dlpi_addr;
      if (entry->d_tag == DT_SYMTAB) tables.symbols = reinterpret_cast<const Elf64_Sym*>(at);
      if (entry->d_tag == DT_STRTAB) tables.names = reinterpret_cast<const char*>(at);
      if (entry->d_tag == DT_GNU_HASH) tables.gnu_hash = reinterpret_cast<const std::uint32_t*>(at);
      if (entry->d_tag == DT_HASH) tables.old_hash = reinterpret_cast<const std::uint32_t*>(at);
    }
  }
  return tables;
}

// Four counts, a Bloom filter, the buckets, and a word for each symbol whose low bit ends a bucket.
std::uint32_t index_by_gnu_hash(const SymbolTables& tables, std::string_view name) {
  const std::uint32_t bucket_count = tables.gnu_hash[0];
  const std::uint32_t first_hashed = tables.gnu_hash[1];
  const std::uint32_t* buckets = tables.gnu_hash + 4 + 2 * std::size_t{tables.gnu_hash[2]};
  if (bucket_count == 0) return STN_UNDEF;
  std::uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<unsigned char>(letter);
  std::uint32_t index = buckets[hash % bucket_count];
  if (index == STN_UNDEF) return STN_UNDEF;
  for (; !tables.defines(index, name); ++index) {
    if ((buckets[bucket_count + index - first_hashed] & 1U) != 0) return STN_UNDEF;
  }
  return index;
}

// Few modules have only the older table, so it serves just to count the symbols.
std::uint32_t index_by_scan(const SymbolTables& tables, std::string_view name) {
  for (std::uint32_t index = 1; index < tables.old_hash[1]; ++index) {
    if (tables.defines(index, name)) return index;
  }
  return STN_UNDEF;
}

}  // namespace

void* export_of(const dl_phdr_info& module, std::string_view name) noexcept {
  const SymbolTables tables = symbol_tables_of(module);
  if (tables.symbols == nullptr || tables.names == nullptr) return nullptr;
  const std::uint32_t index = tables.gnu_hash != nullptr   ? index_by_gnu_hash(tables, name)
                              : tables.old_hash != nullptr ? index_by_scan(tables, name)
                                                           : STN_UNDEF;
  if (index == STN_UNDEF) return nullptr;
  return reinterpret_cast<void*>(module.dlpi_addr + tables.symbols[index].st_value);
}

}  // namespace cudapool
