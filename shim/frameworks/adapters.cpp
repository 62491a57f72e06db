#include "shim/frameworks/adapters.hpp"

#include "shim/platform/dynamic_section.hpp"

namespace cudapool {

void find_frameworks() noexcept {
  for (Adapter* adapter : all_adapters) {
    if (adapter->code_size.load() != 0) continue;
    // A wheel may put a hash before the suffix.
    const std::string_view file = adapter->cache_mark.module;
    const std::string_view stem = file.substr(0, file.find('.'));
    any_module([&](const dl_phdr_info& module) {
      if (module.dlpi_name == nullptr ||
          std::string_view{module.dlpi_name}.find(stem) == std::string_view::npos)
        return false;
      for (const auto& segment : std::span{module.dlpi_phdr, module.dlpi_phnum}) {
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
        adapter->code_begin.store(module.dlpi_addr + segment.p_vaddr);
        adapter->code_size.store(segment.p_memsz);
      }
      return true;
    });
  }
}

}  // namespace cudapool
