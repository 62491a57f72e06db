// A thread that runs one job at a time while its caller waits, so that the order of calls is fixed.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace cudapool::differential {

class Worker {
 public:
  Worker() : thread_([this] { serve(); }) {}

  ~Worker() {
    run([this] { stopping_ = true; });
    thread_.join();
  }

  void run(const std::function<void()>& job) {
    std::unique_lock held(lock_);
    job_ = &job;
    changed_.notify_one();
    changed_.wait(held, [this] { return job_ == nullptr; });
  }

 private:
  void serve() {
    std::unique_lock held(lock_);
    while (!stopping_) {
      changed_.wait(held, [this] { return job_ != nullptr; });
      (*job_)();
      job_ = nullptr;
      changed_.notify_one();
    }
  }

  std::mutex lock_;
  std::condition_variable changed_;
  const std::function<void()>* job_ = nullptr;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace cudapool::differential
