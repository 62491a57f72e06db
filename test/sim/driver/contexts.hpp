// Finding, waiting for and ending contexts.
#pragma once

#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {

constexpr int multiprocessors = 132;
constexpr int threads_per_multiprocessor = 2048;

std::shared_ptr<Context> create_context(Device& device);

// Null stands for the current context. Refuses one that is destroyed.
std::shared_ptr<Context> context_at(CUcontext handle);
// The same, and refuses with its fault if a kernel made one.
std::shared_ptr<Context> working_context(CUcontext handle = nullptr);
void require_no_fault(Context& context);

// The ends of its unfinished queues, and of those of its green contexts.
std::vector<Mark> unfinished_work(Context& context);
void finish_all(Context& context);

// Waits for its work, then drops its streams, events and memory.
void tear_down(Context& context);
void retain_primary(Device& device);
void release_primary(Device& device);

}  // namespace cudapool::sim
