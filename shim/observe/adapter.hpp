// What the library needs of a framework to see its tensors. shim/frameworks has one for each.
#pragma once

#include <unistd.h>

#include <atomic>

#include "shim/observe/stacks.hpp"

namespace cudapool {

struct Adapter {
  // False if each tensor is a call of CUDA. It is settled at the first call, as in the framework.
  [[nodiscard]] bool has_cache() noexcept {
    if (caches.load() == Answer::unknown)
      caches.store(framework_named(cache_mark.framework).caches(environ) ? Answer::yes
                                                                         : Answer::no);
    return caches.load() == Answer::yes;
  }

  // The name of its row of traits, and its allocator's library. All of its cache has this one site,
  // since its tensors have their own.
  CallStacks::Mark cache_mark;
  // What the cache takes during a capture has this site instead.
  CallStacks::Mark graph_pool_mark;
  // The site that a tensor made now would have, if that is quick to tell. It takes no GIL.
  SiteId (*site_of_tensor)(CallStacks& stacks) noexcept;
  // Has it empty its cache at its next safe point.
  void (*empty_cache_soon)() noexcept;

  // Learned as the program runs.
  enum class Answer : std::uint8_t { unknown, yes, no };
  std::atomic<Answer> caches{Answer::unknown};
  std::atomic<SiteId> cache_site{SiteId::none};
  std::atomic<SiteId> graph_pool_site{SiteId::none};
  std::atomic<std::uintptr_t> code_begin{0};  // of that library
  std::atomic<std::uintptr_t> code_size{0};
};

// Looks for the allocators that have been loaded since. shim/frameworks defines it.
void find_frameworks() noexcept;

// Marks this thread, for as long as it lasts, as in a call from a framework's allocator.
class FrameworkCall {
 public:
  // With a null `caller` it changes nothing.
  explicit FrameworkCall(Adapter* caller) noexcept : outer_{under_way()} {
    if (caller != nullptr) current() = caller;
  }
  FrameworkCall(const FrameworkCall&) = delete;
  FrameworkCall& operator=(const FrameworkCall&) = delete;
  ~FrameworkCall() { current() = outer_; }

  // Null outside such a call.
  static Adapter* under_way() noexcept { return current(); }
  // Whether the call under way takes memory for a framework's cache, or gives some back.
  static bool is_for_cache() noexcept { return current() != nullptr && current()->has_cache(); }
  // Set from a failed call of a cache until this thread's next tensor, by when the cache has
  // emptied itself.
  static bool& cache_was_refused() noexcept {
    [[gnu::tls_model("initial-exec")]] static constinit thread_local bool was = false;
    return was;
  }

 private:
  static Adapter*& current() noexcept {
    [[gnu::tls_model("initial-exec")]] static constinit thread_local Adapter* adapter = nullptr;
    return adapter;
  }

  Adapter* const outer_;
};

}  // namespace cudapool
