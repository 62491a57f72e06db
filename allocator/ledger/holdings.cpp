#include "allocator/ledger/holdings.hpp"

namespace cudapool {

bool Holdings::add(Address address, const Entry& entry) noexcept try {
  const Guard guard{mutex_};
  entries_.insert_or_assign(address, entry).first->second.record.serial = ++serial_;
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

Source* Holdings::source_of(Address address) noexcept {
  const Guard guard{mutex_};
  const auto found = entries_.find(address);
  return found != entries_.end() ? found->second.source : nullptr;
}

Holdings::Taken Holdings::take(Address address) noexcept {
  const Guard guard{mutex_};
  return entries_.extract(address);
}

Holdings::Taken Holdings::take_one_in(Address begin, Bytes bytes) noexcept {
  const Guard guard{mutex_};
  const auto after = entries_.lower_bound(begin + bytes);
  if (after == entries_.begin()) return {};
  const auto last = std::prev(after);
  return last->first + last->second.record.requested > begin ? entries_.extract(last) : Taken{};
}

void Holdings::put_back(Taken taken) noexcept {
  const Guard guard{mutex_};
  entries_.insert(std::move(taken));
}

void Holdings::set_tag(Address address, Tag tag) noexcept {
  const Guard guard{mutex_};
  const auto found = entries_.find(address);
  if (found != entries_.end()) found->second.record.tag = tag;
}

void Holdings::for_each(const std::function<void(Address, const Entry&)>& visit) {
  const Guard guard{mutex_};
  for (const auto& entry : entries_) visit(entry.first, entry.second);
}

void Holdings::remove_if(const std::function<bool(const Entry&)>& visit) noexcept {
  const Guard guard{mutex_};
  std::erase_if(entries_, [&](const auto& entry) { return visit(entry.second); });
}

}  // namespace cudapool
