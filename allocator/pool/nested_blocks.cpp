#include "allocator/pool/nested_blocks.hpp"

namespace cudapool {

bool NestedBlocks::add(Address address, const Entry& entry) noexcept try {
  const auto insert = [&] {
    const Guard guard{lock_};
    return entries_.try_emplace(address, entry).second;
  };
  while (!insert()) {
    if (const auto stale = remove(address)) observer_.freed_unseen(*stale->source, stale->record());
  }
  entry.source->account.forwarded(entry.bytes);
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

std::optional<NestedBlocks::Entry> NestedBlocks::remove(Address address) noexcept {
  Entry entry;
  {
    const Guard guard{lock_};
    const auto found = entries_.find(address);
    if (found == entries_.end()) return std::nullopt;
    entry = found->second;
    entries_.erase(found);
  }
  survey_.before_peak_ends(*entry.source);
  if (observer_.hears_of_frees) observer_.freeing(address, StreamId::none);
  entry.source->account.forwarded_freed(entry.bytes);
  return entry;
}

void NestedBlocks::set_site(Address address, SiteId site) noexcept {
  const Guard guard{lock_};
  const auto found = entries_.find(address);
  if (found != entries_.end()) found->second.site = site;
}

void NestedBlocks::for_each(const std::function<void(Address, const Entry&)>& visit) {
  const Guard guard{lock_};
  for (const auto& entry : entries_) visit(entry.first, entry.second);
}

}  // namespace cudapool
