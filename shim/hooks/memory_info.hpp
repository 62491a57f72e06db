// How much of the card is free: idle memory counts as free, and a limit as the card's size.
#pragma once

#include "shim/driver/cuda.hpp"

namespace cudapool {

CUresult mem_get_info(std::size_t* free, std::size_t* total) noexcept;
CUresult device_total_mem(std::size_t* total, CUdevice ordinal) noexcept;

}  // namespace cudapool
