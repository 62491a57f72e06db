#include "shim/state/objects.hpp"

namespace cudapool {

std::optional<Object> Objects::put(Key key, Object object) {
  std::optional<Object> ended = take(key);
  const std::lock_guard guard{mutex_};
  if (object.graph_memory) any_graph_memory_.store(true);
  for (const void* member : object.members) owners_[member] = key.second;
  objects_.emplace(key, std::move(object));
  return ended;
}

std::optional<Object> Objects::take(Key key) noexcept {
  const std::lock_guard guard{mutex_};
  const auto taken = objects_.extract(key);
  if (taken.empty()) return std::nullopt;
  for (const void* member : taken.mapped().members) owners_.erase(member);
  return std::move(taken.mapped());
}

const void* Objects::owner_locked(const void* handle) const noexcept {
  if (objects_.contains({Kind::module, handle})) return handle;
  const auto found = owners_.find(handle);
  return found != owners_.end() ? found->second : nullptr;
}

void Objects::add_member(const void* member, const void* source) {
  const std::lock_guard guard{mutex_};
  const auto owner = objects_.find({Kind::module, owner_locked(source)});
  if (owner == objects_.end() || owner_locked(member) == owner->first.second) return;
  owner->second.members.push_back(member);
  owners_[member] = owner->first.second;
}

const void* Objects::owner_of(const void* handle) noexcept {
  const std::lock_guard guard{mutex_};
  return owner_locked(handle);
}

std::shared_ptr<const GraphMemory> Objects::memory_of(CUgraphExec graph) noexcept {
  if (!any_graph_memory_.load()) return nullptr;
  const std::lock_guard guard{mutex_};
  const auto found = objects_.find({Kind::graph, graph});
  return found != objects_.end() ? found->second.graph_memory : nullptr;
}

}  // namespace cudapool
