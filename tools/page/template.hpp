// The page's markup, style and scripts, which embed.py puts in at build time.
#pragma once

#include <string_view>

namespace cudapool {

extern const std::string_view page_before_data;
extern const std::string_view page_after_data;

}  // namespace cudapool
