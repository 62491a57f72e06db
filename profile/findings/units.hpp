// Figures as people read them, whatever the locale.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "allocator/base/bytes.hpp"

namespace cudapool {

std::string format_bytes(Bytes bytes);                    // 0, 512 B, 32.0 MiB, 1.92 GiB
std::string format_count(std::uint64_t count);            // 48,210
std::string format_seconds(double seconds);               // 350 us, 12.0 ms, 12.4 s, 3 h 05 min
std::string format_share(double share);                   // 99.9%; 100.0% only if it is all
std::string format_utc(std::int64_t seconds_since_1970);  // 2026-01-31T23:59:59Z
std::string counted(std::uint64_t count, std::string_view noun);  // 1 block, 55 blocks

}  // namespace cudapool
