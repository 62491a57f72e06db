#include "shim/platform/dynamic_section.hpp"

#include <algorithm>

namespace cudapool {
namespace {

// Four counts, a Bloom filter, the buckets, and a word for each symbol whose low bit ends a bucket.
struct GnuHash {
  explicit GnuHash(const std::uint32_t* table)
      : first_hashed{table[1]}, buckets{table + 4 + 2 * std::size_t{table[2]}, table[0]} {}

  [[nodiscard]] bool ends_bucket(std::uint32_t index) const {
    return (buckets.data()[buckets.size() + index - first_hashed] & 1U) != 0;
  }

  std::uint32_t first_hashed;
  std::span<const std::uint32_t> buckets;
};

}  // namespace

DynamicSection::DynamicSection(const dl_phdr_info& module) noexcept {
  const Elf64_Rela* data = nullptr;
  const Elf64_Rela* calls = nullptr;
  std::size_t data_count = 0;
  std::size_t relative_count = 0;
  std::size_t call_count = 0;
  for (const auto& segment : std::span{module.dlpi_phdr, module.dlpi_phnum}) {
    if (segment.p_type != PT_DYNAMIC) continue;
    const auto* entry = reinterpret_cast<const Elf64_Dyn*>(module.dlpi_addr + segment.p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) {
      // The loader turns offsets into addresses only where the segment can be written.
      const std::uintptr_t given = entry->d_un.d_ptr;
      const std::uintptr_t at = (segment.p_flags & PF_W) != 0 ? given : given + module.dlpi_addr;
      if (entry->d_tag == DT_SYMTAB) symbols = reinterpret_cast<const Elf64_Sym*>(at);
      if (entry->d_tag == DT_STRTAB) names = reinterpret_cast<const char*>(at);
      if (entry->d_tag == DT_GNU_HASH) gnu_hash = reinterpret_cast<const std::uint32_t*>(at);
      if (entry->d_tag == DT_HASH) old_hash = reinterpret_cast<const std::uint32_t*>(at);
      if (entry->d_tag == DT_RELA) data = reinterpret_cast<const Elf64_Rela*>(at);
      if (entry->d_tag == DT_JMPREL) calls = reinterpret_cast<const Elf64_Rela*>(at);
      if (entry->d_tag == DT_RELASZ) data_count = given / sizeof(Elf64_Rela);
      if (entry->d_tag == DT_RELACOUNT) relative_count = given;
      if (entry->d_tag == DT_PLTRELSZ) call_count = given / sizeof(Elf64_Rela);
    }
  }
  if (data != nullptr) data_imports = std::span{data, data_count}.subspan(relative_count);
  if (calls != nullptr) call_imports = {calls, call_count};
}

std::span<const Elf64_Sym> DynamicSection::all_symbols() const noexcept {
  if (symbols == nullptr || names == nullptr) return {};
  if (gnu_hash == nullptr) return {symbols, old_hash != nullptr ? old_hash[1] : 0};
  const GnuHash hash{gnu_hash};
  std::uint32_t last = hash.buckets.empty() ? STN_UNDEF : std::ranges::max(hash.buckets);
  if (last == STN_UNDEF) return {symbols, hash.first_hashed};
  while (!hash.ends_bucket(last)) ++last;
  return {symbols, last + 1};
}

const Elf64_Sym* DynamicSection::find(std::string_view name) const noexcept {
  const auto is_it = [&](const Elf64_Sym& symbol) {
    return symbol.st_shndx != SHN_UNDEF && name == name_of(symbol);
  };
  // Few modules have only the older table, so it serves just to count the symbols.
  if (gnu_hash == nullptr || symbols == nullptr || names == nullptr) {
    const std::span all = all_symbols();
    const auto found = std::ranges::find_if(all, is_it);
    return found != all.end() ? &*found : nullptr;
  }
  const GnuHash hash{gnu_hash};
  if (hash.buckets.empty()) return nullptr;
  std::uint32_t key = 5381;
  for (const char letter : name) key = key * 33 + static_cast<unsigned char>(letter);
  std::uint32_t index = hash.buckets[key % hash.buckets.size()];
  if (index == STN_UNDEF) return nullptr;
  for (; !is_it(symbols[index]); ++index) {
    if (hash.ends_bucket(index)) return nullptr;
  }
  return &symbols[index];
}

void* export_of(const dl_phdr_info& module, std::string_view name) noexcept {
  const Elf64_Sym* symbol = DynamicSection{module}.find(name);
  // The loader passes over a symbol with no value.
  if (symbol == nullptr || symbol->st_value == 0) return nullptr;
  return reinterpret_cast<void*>(module.dlpi_addr + symbol->st_value);
}

const Elf64_Phdr* segment_at(const dl_phdr_info& module, const void* address) noexcept {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - module.dlpi_addr;
  for (const auto& segment : std::span{module.dlpi_phdr, module.dlpi_phnum}) {
    if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

}  // namespace cudapool
