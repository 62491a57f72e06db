#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <thread>
#include <vector>

namespace cudapool::bench {

// Threads that last for a whole workload and spin between tasks, so that they start together and
// neither creating nor waking them is timed. The calling thread is member 0.
class Crew {
 public:
  using Task = std::function<void(std::size_t member)>;

  explicit Crew(std::size_t members);
  ~Crew();

  // Returns once every member has done the task.
  void run(const Task& task);

 private:
  void serve(std::size_t member);

  const Task* task_ = nullptr;  // null tells the threads to end
  std::atomic<std::size_t> turn_{0};
  std::atomic<std::size_t> busy_{0};
  std::vector<std::thread> threads_;
};

}  // namespace cudapool::bench
