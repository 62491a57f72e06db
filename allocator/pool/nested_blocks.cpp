#include "allocator/pool/nested_blocks.hpp"

namespace cudapool {

[[gnu::hot]] bool NestedBlocks::add(Address address, const Entry& entry) noexcept try {
  const auto insert = [&] {
    const Guard guard{lock_};
    return entries_.add(address, entry);
  };
  while (!insert()) {
    if (const auto stale = remove(address)) observer_.freed_unseen(*stale->source, stale->record());
  }
  entry.source->account.forwarded(entry.bytes);
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

[[gnu::hot]] std::optional<NestedBlocks::Entry> NestedBlocks::remove(Address address) noexcept {
  const std::optional<Entry> entry = [&] {
    const Guard guard{lock_};
    return entries_.take(address);
  }();
  if (!entry) return entry;
  survey_.before_peak_ends(*entry->source);
  if (observer_.hears_of_frees) observer_.freeing(address, StreamId::none);
  entry->source->account.forwarded_freed(entry->bytes);
  return entry;
}

void NestedBlocks::set_site(Address address, SiteId site) noexcept {
  const Guard guard{lock_};
  if (Entry* entry = entries_.find(address); entry != nullptr) entry->site = site;
}

void NestedBlocks::for_each(const std::function<void(Address, const Entry&)>& visit) {
  const Guard guard{lock_};
  entries_.for_each(visit);
}

}  // namespace cudapool
