// A report's figures, added up as the command's views show them.
#pragma once

#include "report/model/report.hpp"

namespace cudapool {

// The counters of one kind that is no pool's, with those that a pool has filled in: the driver
// serves each block, and keeps nothing idle.
Figures as_pool_figures(const ObjectReport& objects);
// All that is asked for by size on that card: the pools but the pinned one, mappings and arrays.
Figures sum_on_gpu(const Report& report, const GpuReport& gpu);
Figures sum_on_gpus(const Report& report);
// The same, with pinned memory.
Figures sum_of_calls(const Report& report);
Figures sum_of_tensors(const Report& report);
// On its GPUs, with tensors in place of the cache that they lie in.
Bytes peak_live_bytes(const Report& report);

// Its `gpus`. A release that wrote none knew only of the pools, which then give the parts.
std::vector<GpuReport> gpus_of(const Report& report);
// Adds what two processes hold of one card, or one process of two. NVML's figure and the limit are
// known only if both have them.
void add_gpu(GpuReport& sum, const GpuReport& more);
GpuReport sum_of_gpus(const Report& report);

}  // namespace cudapool
