// The arrays, streams, graphs and modules that the program has made, by their handles.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "shim/state/contexts.hpp"

namespace cudapool {

// What a graph's allocation nodes need, and what a launch leaves behind.
struct GraphMemory {
  CUdevice ordinal = 0;
  Bytes most_at_once = 0;
  std::map<Address, Bytes> unfreed;
  std::vector<Address> frees;  // of what other graphs allocated
};

struct Object {
  // Its share of one context's memory, as a block in the allocator's holdings.
  struct Share {
    Context* context = nullptr;
    Address address{};
    Bytes bytes = 0;
  };

  SiteId site = SiteId::none;
  bool is_routine = false;           // its making was not measured, so its end is not either
  std::vector<Share> shares;         // a library may have one in each context
  std::vector<const void*> members;  // the kernels and modules that were got from it
  std::shared_ptr<const GraphMemory> graph_memory;
};

// Any thread may call it. The members that add to it throw std::bad_alloc.
class Objects {
 public:
  using Key = std::pair<Kind, const void*>;

  // An object that had the handle before has ended unseen, and is given back.
  std::optional<Object> put(Key key, Object object);
  std::optional<Object> take(Key key) noexcept;
  // Calls `change`, under the lock, if there is such an object.
  template <typename Change>
  void with(Key key, const Change& change) {
    const std::lock_guard guard{mutex_};
    const auto found = objects_.find(key);
    if (found == objects_.end()) return;
    change(found->second);
    if (found->second.graph_memory) any_graph_memory_.store(true);
  }

  // `member` has come from `source`, which is a module, a library or a member of one.
  void add_member(const void* member, const void* source);
  // The module or library that a handle is, or belongs to. Null if it is not known.
  [[nodiscard]] const void* owner_of(const void* handle) noexcept;

  // Cheap while no graph has had an allocation node.
  [[nodiscard]] std::shared_ptr<const GraphMemory> memory_of(CUgraphExec graph) noexcept;

 private:
  const void* owner_locked(const void* handle) const noexcept;

  std::atomic<bool> any_graph_memory_{false};
  std::mutex mutex_;
  std::map<Key, Object> objects_;
  std::map<const void*, const void*> owners_;
};

}  // namespace cudapool
