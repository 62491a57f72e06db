#pragma once

#include "allocator/base/address.hpp"

namespace cudapool {

// The machine's RAM, or the limit of the process's control group if that is less.
Bytes usable_host_bytes();
// What the machine has available, or `most` less what the process has resident if that is less.
Bytes host_bytes_to_be_had(Bytes most) noexcept;
// Whether the host has a page of its own at that address.
bool is_in_ram(Address address) noexcept;

}  // namespace cudapool
