// Byte counts and their arithmetic.
#pragma once

#include <cstdint>

namespace cudapool {

using Bytes = std::uint64_t;

constexpr Bytes operator""_KiB(unsigned long long count) { return count << 10U; }
constexpr Bytes operator""_MiB(unsigned long long count) { return count << 20U; }
constexpr Bytes operator""_GiB(unsigned long long count) { return count << 30U; }

// `unit` is a power of two.
constexpr Bytes round_up(Bytes bytes, Bytes unit) { return (bytes + unit - 1) & ~(unit - 1); }
constexpr Bytes round_down(Bytes bytes, Bytes unit) { return bytes & ~(unit - 1); }

constexpr Bytes minus_or_zero(Bytes bytes, Bytes less) { return bytes > less ? bytes - less : 0; }

}  // namespace cudapool
