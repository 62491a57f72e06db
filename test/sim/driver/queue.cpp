#include "test/sim/driver/queue.hpp"

#include <algorithm>
#include <thread>

#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {
namespace {

constexpr unsigned polls_before_progress = 200;

bool passed(const Mark& mark) { return !mark.queue || mark.queue->done >= mark.position; }

void run_first_step(Queue& queue) {
  const Step& step = queue.steps.front();
  if (step.work == Work::host) {
    queue.in_host_function = this_thread.in_host_function = true;
    machine().lock.unlock();
    step.action();
    machine().lock.lock();
    queue.in_host_function = this_thread.in_host_function = false;
    machine().host_function_ended.notify_all();
  } else if (step.action) {
    step.action();
  }
  queue.steps.pop_front();
  ++queue.done;
}

// False if a step that takes more than `effort` is in the way.
bool advance(const Mark& goal, Work effort) {
  if (passed(goal)) return true;
  std::vector<Mark> goals{goal};
  while (!goals.empty()) {
    if (passed(goals.back())) {
      goals.pop_back();
      continue;
    }
    Queue& queue = *goals.back().queue;
    const Step& step = queue.steps.front();
    if (step.work > effort) return false;
    const auto earlier = std::find_if_not(step.after.begin(), step.after.end(), passed);
    if (earlier != step.after.end()) {
      goals.push_back(*earlier);
    } else if (queue.in_host_function) {
      machine().host_function_ended.wait(machine().lock);
    } else {
      run_first_step(queue);
    }
  }
  return true;
}

// A host function may be waiting for the very thread that polls, so another thread runs it.
void finish_elsewhere(const Mark& mark) {
  if (std::exchange(mark.queue->has_runner, true)) return;
  std::thread([goal = mark]() mutable {
    const std::lock_guard held(machine().lock);
    finish(goal);
    goal.queue->has_runner = false;
    goal = {};
  }).detach();
}

}  // namespace

Mark end_of(const std::shared_ptr<Queue>& queue) {
  return {queue, queue->done + queue->steps.size()};
}

Mark push(const std::shared_ptr<Queue>& queue, Step step) {
  if (step.work != Work::marker) this_thread.polls = 0;
  queue->steps.push_back(std::move(step));
  Mark mark = end_of(queue);
  reached(mark);
  return mark;
}

Positions positions_before(const Mark& mark) {
  Positions positions;
  for (std::vector<Mark> open{mark}; !open.empty();) {
    const Mark next = std::move(open.back());
    open.pop_back();
    if (!next.queue) continue;
    const Queue& queue = *next.queue;
    std::uint64_t& known = positions[&queue];
    for (std::uint64_t step = std::max(known, queue.done); step < next.position; ++step) {
      const auto& after = queue.steps[step - queue.done].after;
      open.insert(open.end(), after.begin(), after.end());
    }
    known = std::max(known, next.position);
  }
  return positions;
}

bool reached(const Mark& mark) { return advance(mark, Work::marker); }

void finish(const Mark& mark) { advance(mark, Work::host); }

bool poll(const std::vector<Mark>& marks, bool is_urgent) {
  if (std::all_of(marks.begin(), marks.end(), reached)) return true;
  if (!is_urgent && ++this_thread.polls < polls_before_progress) return false;
  for (const Mark& mark : marks) {
    if (!advance(mark, Work::device)) finish_elsewhere(mark);
  }
  const bool ready = std::all_of(marks.begin(), marks.end(), reached);
  if (ready) this_thread.polls = 0;
  return ready;
}

}  // namespace cudapool::sim
