#include "profile/sites/libraries.hpp"

#include <algorithm>

#include "allocator/options/spelling.hpp"

namespace cudapool {

std::string_view library_of(const std::vector<Frame>& frames) {
  constexpr std::array<std::string_view, 12> names{"cuBLAS", "cuDNN",    "cuFFT",    "NCCL",
                                                   "cuRAND", "cuSOLVER", "cuSPARSE", "cuTENSOR",
                                                   "cuDSS",  "NPP",      "nvJPEG",   "NVSHMEM"};
  // One library may call another, and the one that the program called answers for both.
  std::string_view outermost;
  for (const Frame& frame : frames) {
    const std::string_view file =
        std::string_view{frame.module}.substr(frame.module.rfind('/') + 1);
    const auto* const name = std::ranges::find_if(names, [&](std::string_view library) {
      return file.starts_with("lib" + lower_case(library));
    });
    if (name == names.end()) break;
    outermost = *name;
  }
  return outermost;
}

std::vector<LibraryUse> by_library(const std::vector<Holding>& holdings,
                                   const std::function<std::string_view(SiteId)>& library) {
  std::vector<LibraryUse> uses;
  for (const Holding& holding : holdings) {
    const std::string_view name = holding.bytes != 0 ? library(holding.site) : "";
    if (name.empty()) continue;
    auto use = std::ranges::find(uses, name, &LibraryUse::name);
    if (use == uses.end()) use = uses.insert(use, {std::string{name}, {}});
    use->parts[label_of(holding.where.kind).part] += holding.bytes;
  }
  std::ranges::stable_sort(uses, std::greater{}, [](const auto& use) { return use.parts.total(); });
  return uses;
}

}  // namespace cudapool
