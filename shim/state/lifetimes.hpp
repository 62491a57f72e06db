// Keeps contexts from ending while the library uses them on its own account.
#pragma once

#include <pthread.h>

#include <cerrno>
#include <optional>

#include "allocator/base/held_lock.hpp"

namespace cudapool {

// Taken before any other lock, and only on slow paths. Holders don't block each other, and a
// waiting teardown blocks nobody. A thread may nest them, as a callback from the driver does.
class Lifetimes {
 public:
  enum class Purpose { use, teardown };

  class Hold {
   public:
    explicit Hold(Lifetimes& lifetimes, Purpose purpose = Purpose::use) noexcept
        : lock_{lifetimes.lock_} {
      const HeldLock changing;
      if (purpose == Purpose::teardown) alone_.emplace();
      if (depth()++ != 0) return;
      purpose == Purpose::use ? pthread_rwlock_rdlock(&lock_) : pthread_rwlock_wrlock(&lock_);
    }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      const HeldLock changing;
      if (--depth() == 0) pthread_rwlock_unlock(&lock_);
      errno = saved_errno_;
    }

   private:
    static int& depth() noexcept {
      static constinit thread_local int holds = 0;
      return holds;
    }

    pthread_rwlock_t& lock_;
    std::optional<HeldLock> alone_;  // a hold for use locks nobody out
    int saved_errno_ = errno;        // every path that could change it passes through here
  };

 private:
  pthread_rwlock_t lock_ = PTHREAD_RWLOCK_INITIALIZER;
};

}  // namespace cudapool
