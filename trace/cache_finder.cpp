#include "trace/cache_finder.hpp"

#include "profile/accounts/nested_blocks.hpp"

namespace cudapool {

void CacheFinder::note(const Event& event) {
  if (event.action == Action::free && is_nested(event.address)) ++freed_;
  if (traits_of(event.kind).is_nested()) {
    gpus_.insert(event.device);
    if (event.has(Event::inherited)) return;
    if (event.action == Action::allocate) ++made_;
    if (event.action == Action::resize) ++resizes_;
  } else if (event.action == Action::allocate && event.site != SiteId::none) {
    const std::tuple key{event.device, event.kind, event.site};
    calls_.try_emplace(key, Calls{event}).first->second.bytes += event.bytes;
  }
}

void CacheFinder::add_to(TraceFacts& facts) const {
  using Layout = TensorCache::Layout;
  // With no cache, PyTorch's reserved bytes move with every tensor's start and end.
  const bool has_cache = resizes_ <= made_ + freed_ / 2;
  for (const int device : gpus_) facts.tensor_caches[device] = {};
  std::map<int, Bytes> most;
  for (const auto& [key, calls] : calls_) {
    const Event& call = calls.first;
    if (!facts.holds_tensors(call) || calls.bytes < most[call.device]) continue;
    most[call.device] = calls.bytes;
    const Layout layout = traits_of(call.kind).self_mapped ? Layout::expandable : Layout::segments;
    facts.tensor_caches[call.device] = {has_cache ? layout : Layout::none, call};
  }
  std::erase_if(facts.tensor_caches, [&](const auto& gpu) { return !most.contains(gpu.first); });
}

}  // namespace cudapool
