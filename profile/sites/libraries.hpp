// What NVIDIA's libraries hold of a card.
#pragma once

#include <functional>

#include "profile/findings/findings.hpp"
#include "profile/sites/site_holdings.hpp"

namespace cudapool {

// The library that made the call, such as "cuBLAS", or nothing. It reads only the frames' modules.
std::string_view library_of(const std::vector<Frame>& frames);

// Largest first.
std::vector<LibraryUse> by_library(const std::vector<Holding>& holdings,
                                   const std::function<std::string_view(SiteId)>& library);

}  // namespace cudapool
