// Locks whose rules Clang's thread-safety analysis checks, when scripts/lint runs it.
#pragma once

#include <mutex>

#if defined(__clang__)
#define CUDAPOOL_ANALYSIS(...) __attribute__((__VA_ARGS__))
#else
#define CUDAPOOL_ANALYSIS(...)
#endif

// On a member: it is used only under this lock.
#define GUARDED_BY(lock) CUDAPOOL_ANALYSIS(guarded_by(lock))
// On a function or a lambda: its caller holds these locks, or must not.
#define HOLDING(...) CUDAPOOL_ANALYSIS(requires_capability(__VA_ARGS__))
#define NOT_HOLDING(...) CUDAPOOL_ANALYSIS(locks_excluded(__VA_ARGS__))
// For the few functions that choose at run time which lock they take, or that a policy calls back.
#define LOCKS_UNCHECKED CUDAPOOL_ANALYSIS(no_thread_safety_analysis)

namespace cudapool {

class CUDAPOOL_ANALYSIS(capability("mutex")) Mutex {
 public:
  void lock() CUDAPOOL_ANALYSIS(acquire_capability()) LOCKS_UNCHECKED { mutex_.lock(); }
  void unlock() CUDAPOOL_ANALYSIS(release_capability()) LOCKS_UNCHECKED { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

// As std::lock_guard, which the analysis can't see into.
template <typename Lock>
class CUDAPOOL_ANALYSIS(scoped_lockable) Guard {
 public:
  explicit Guard(Lock& lock) CUDAPOOL_ANALYSIS(acquire_capability(lock)) : lock_{lock} {
    lock.lock();
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() CUDAPOOL_ANALYSIS(release_capability()) { lock_.unlock(); }

 private:
  Lock& lock_;
};

}  // namespace cudapool
