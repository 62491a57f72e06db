#include "shim/platform/redirect.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "allocator/base/bytes.hpp"
#include "shim/platform/dynamic_section.hpp"

namespace cudapool {
namespace {

// The loader protects the whole pages of a module's relocated constants.
int protection_at(const dl_phdr_info& module, const void* address) {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - module.dlpi_addr;
  for (const auto& part : std::span{module.dlpi_phdr, module.dlpi_phnum}) {
    if (part.p_type == PT_GNU_RELRO && offset >= round_down(part.p_vaddr, getpagesize()) &&
        offset < round_down(part.p_vaddr + part.p_memsz, getpagesize())) {
      return PROT_READ;
    }
  }
  const Elf64_Word flags = segment_at(module, address)->p_flags;
  return PROT_READ | ((flags & PF_W) != 0 ? PROT_WRITE : 0) | ((flags & PF_X) != 0 ? PROT_EXEC : 0);
}

template <typename Write>
bool unprotected(const dl_phdr_info& module, std::span<const std::byte> part, const Write& write) {
  const int protection = protection_at(module, part.data());
  const auto begin = reinterpret_cast<std::uintptr_t>(part.data());
  void* page = reinterpret_cast<void*>(round_down(begin, getpagesize()));
  const std::size_t bytes = begin % getpagesize() + part.size();
  if (mprotect(page, bytes, protection | PROT_WRITE) != 0) return false;
  write();
  mprotect(page, bytes, protection);
  return true;
}

// Other threads may be reading the word. Either value serves them.
[[gnu::no_sanitize("address", "thread")]] void store(const Elf64_Addr& word, Elf64_Addr value) {
  __atomic_store_n(const_cast<Elf64_Addr*>(&word), value, __ATOMIC_RELAXED);
}

Elf64_Addr stand_in_for(Elf64_Addr function, StandIn stand_in) {
  return reinterpret_cast<Elf64_Addr>(stand_in(reinterpret_cast<void*>(function)));
}

[[gnu::no_sanitize("address", "thread")]] bool rebind(const dl_phdr_info& module,
                                                      const dl_phdr_info& library,
                                                      StandIn stand_in) {
  const DynamicSection section{module};
  for (const std::span imports : {section.data_imports, section.call_imports}) {
    for (const Elf64_Rela& import : imports) {
      const Elf64_Addr at = module.dlpi_addr + import.r_offset;
      if (ELF64_R_SYM(import.r_info) == STN_UNDEF || at % alignof(Elf64_Addr) != 0) continue;
      const auto* slot = reinterpret_cast<const Elf64_Addr*>(at);
      if (segment_at(library, reinterpret_cast<void*>(*slot)) == nullptr) continue;
      const Elf64_Addr other = stand_in_for(*slot, stand_in);
      if (other != *slot &&
          !unprotected(module, std::as_bytes(std::span{slot, 1}), [&] { store(*slot, other); })) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

bool redirect_exports(const dl_phdr_info& library, StandIn stand_in) noexcept {
  const std::span symbols = DynamicSection{library}.all_symbols();
  const auto rewrite = [&] {
    for (const Elf64_Sym& symbol : symbols) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_value == 0) continue;
      // The sum wraps for a stand-in that lies below the library.
      const Elf64_Addr base = library.dlpi_addr;
      store(symbol.st_value, stand_in_for(base + symbol.st_value, stand_in) - base);
    }
  };
  const auto fails_to_rebind = [&](const dl_phdr_info& module) {
    return module.dlpi_phdr != library.dlpi_phdr && !rebind(module, library, stand_in);
  };
  return !symbols.empty() && unprotected(library, std::as_bytes(symbols), rewrite) &&
         !any_module(fails_to_rebind);
}

}  // namespace cudapool
