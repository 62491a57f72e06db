// The vocabulary that the allocator shares with the driver.
#pragma once

#include <cstddef>
#include <cstdint>

#include "allocator/base/bytes.hpp"

namespace cudapool {

enum class Address : std::uint64_t {};

constexpr std::uint64_t raw(Address address) { return static_cast<std::uint64_t>(address); }
constexpr Address operator+(Address address, Bytes bytes) { return Address{raw(address) + bytes}; }
constexpr Bytes operator-(Address high, Address low) { return raw(high) - raw(low); }

// The allocator's own name for a stream, or for a context as the sum of its streams.
enum class StreamId : std::uint32_t { none = 0 };

// A reading of the process's logical clock. A free belongs to the epoch in which it was made.
using Epoch = std::uint64_t;

}  // namespace cudapool
