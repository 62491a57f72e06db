// Call sites and their growth as people read them.
#pragma once

#include <string_view>

#include "profile/findings/frame.hpp"

namespace cudapool {

// Without its return type, template arguments and parameters: `void a::b<int>(int)` is `a::b`.
std::string bare_function(std::string_view demangled);

// The same for the same lines, whatever the host, the folder or the build.
std::string frames_key(const std::vector<Frame>& frames);

// The innermost frames, and the program's own line.
std::string site_name(const std::vector<Frame>& frames);

// The one frame of `stack` that best tells what a line of `frames` has called, or none.
std::vector<Frame> part_of_line(const std::vector<Frame>& frames, const std::vector<Frame>& stack);

// That frame, and then `frames`.
std::vector<Frame> with_part_of_line(const std::vector<Frame>& frames,
                                     const std::vector<Frame>& stack);

std::string format_rate(double bytes_per_second);  // 110 MiB/s, 1.00 MiB/h

}  // namespace cudapool
