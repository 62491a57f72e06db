#include "tools/bench/timing/crew.hpp"

#include "tools/bench/allocators/allocator.hpp"

namespace cudapool::bench {

Crew::Crew(std::size_t members) {
  for (std::size_t member = 1; member < members; ++member) {
    threads_.emplace_back([this, member] { serve(member); });
  }
  run([](std::size_t) { check(cudaSetDevice(0), "cudaSetDevice"); });
}

Crew::~Crew() {
  task_ = nullptr;
  ++turn_;
  for (auto& thread : threads_) thread.join();
}

void Crew::run(const Task& task) {
  task_ = &task;
  busy_ = threads_.size();
  ++turn_;
  task(0);
  while (busy_ != 0) std::this_thread::yield();
}

void Crew::serve(std::size_t member) {
  for (std::size_t served = 0;; ++served) {
    while (turn_ == served) std::this_thread::yield();
    if (task_ == nullptr) return;
    (*task_)(member);
    --busy_;
  }
}

}  // namespace cudapool::bench
