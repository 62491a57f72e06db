// The vocabulary that the allocator shares with the driver.
#pragma once

#include <cstddef>
#include <cstdint>

#include "allocator/options/bytes.hpp"

namespace cudapool {

enum class Address : std::uint64_t {};

constexpr std::uint64_t raw(Address address) { return static_cast<std::uint64_t>(address); }
constexpr Address operator+(Address address, Bytes bytes) { return Address{raw(address) + bytes}; }
constexpr Bytes operator-(Address high, Address low) { return raw(high) - raw(low); }

enum class Kind : std::uint8_t { device, async, pinned, managed };
inline constexpr std::size_t kind_count = 4;

}  // namespace cudapool
