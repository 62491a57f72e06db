// Deferred work. Nothing runs until something waits for it, and then only what that depends on.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

namespace cudapool::sim {

struct Queue;

// The point in a queue at which `position` steps are done. With no queue it is always reached.
struct Mark {
  std::shared_ptr<Queue> queue;
  std::uint64_t position = 0;
};

// In rising order of what it takes to make a step run.
enum class Work {
  marker,  // Takes no time: done as soon as what comes before it is.
  device,  // Runs under the driver's lock.
  host,    // The program's own function: runs without the lock, and may block.
};

struct Step {
  Work work = Work::marker;
  std::function<void()> action = {};
  std::vector<Mark> after = {};
};

struct Queue {
  std::deque<Step> steps;
  std::uint64_t done = 0;
  bool in_host_function = false;
  bool has_runner = false;  // A thread is working through it for a program that polls.
  bool blocking = false;    // Ordered against the legacy stream.
  bool listed = false;      // In its context's list of busy queues.
};

Mark end_of(const std::shared_ptr<Queue>& queue);
Mark push(const std::shared_ptr<Queue>& queue, Step step);

// How many steps of each queue must be done before the mark is reached.
using Positions = std::map<const Queue*, std::uint64_t>;
Positions positions_before(const Mark& mark);

// Runs nothing but markers.
bool reached(const Mark& mark);
// Drops the driver's lock while host functions run.
void finish(const Mark& mark);
// As `reached`, but a thread that keeps asking, and issues no work between, makes the work run.
// Work that `is_urgent` runs at the first asking.
bool poll(const std::vector<Mark>& marks, bool is_urgent = false);

}  // namespace cudapool::sim
