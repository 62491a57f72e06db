#include "tools/replay/replayed_memory.hpp"

namespace cudapool {

ReplayedCard::ReplayedCard(Allocator& allocator, ReplayedDriver& driver, int ordinal, Usage first,
                           bool modelled)
    : driver_{driver},
      total_{first.total},
      room_{first.free},
      pages_{modelled ? std::optional{CardModel{first.total}} : std::nullopt},
      device_{allocator.add_device(*this, ordinal, first)} {}

void ReplayedCard::set_room(Bytes bytes) {
  if (!pages_) room_ = std::min(bytes, total_);
}

// The driver's async pool packs its blocks, so only other memory is rounded to pages.
std::optional<std::uint64_t> ReplayedCard::take(Kind kind, Bytes bytes, bool is_handle) {
  if (!traits_of(kind).on_card()) return 0;
  if (bytes > total_) return std::nullopt;
  return pages_ && (is_handle || !traits_of(kind).stream_ordered) ? pages_->allocate(bytes) : 0;
}

void ReplayedCard::give_back(std::uint64_t pages) {
  if (pages_) pages_->release(pages);
}

Usage ReplayedCard::usage() { return {minus_or_zero(room_, device_.budget().held()), total_}; }

std::optional<Bytes> ReplayedCard::ask_neighbours() {
  if (driver_.gifts.empty() || is_modelled()) return std::nullopt;
  const Bytes given = driver_.gifts.front();
  driver_.gifts.pop_front();
  return given;
}

ReplayedPool::ReplayedPool(Allocator& allocator, ReplayedDriver& driver, ReplayedCard& card,
                           Kind kind)
    : driver_{driver},
      card_{card},
      source_{allocator.add_source(card.device(), kind, {this, this})} {}

// The budget counts the request already. The driver may grant what it has just refused, once its
// own async pool has let go of something, so each refusal counts once.
bool ReplayedPool::driver_has_room(bool in_its_pool) {
  const Bytes held = source_.budget.held();
  const auto found = driver_.refusals.find({&source_.budget, in_its_pool});
  if (found == driver_.refusals.end()) {
    return !source_.traits().on_card() || held <= card_.room();
  }
  ReplayedDriver::Refusals& refusals = found->second;
  return refusals.unused.extract(held).empty() && held <= refusals.least;
}

Grant ReplayedPool::take(Bytes bytes, Bytes footprint) {
  constexpr Grant refused{Status::out_of_memory, {}};
  if (!driver_has_room(source_.traits().stream_ordered)) return refused;
  const std::optional<std::uint64_t> pages = card_.take(source_.kind, bytes, false);
  if (!pages) return refused;
  const std::optional<std::uint64_t> place = driver_.addresses.allocate(bytes);
  if (!place) {
    card_.give_back(*pages);
    return refused;
  }
  const Address address{*place};
  held_[address] = {footprint, *pages};
  tell(address, footprint, {}, true);
  return {Status::ok, address};
}

void ReplayedPool::tell(Address address, Bytes bytes, Address range, bool acquired) {
  if (acquired) driver_.most_held = std::max(driver_.most_held, card_.device().budget().held());
  driver_.changes.push_back(
      {{card_.device().ordinal(), source_.kind, address, bytes, range}, acquired});
}

bool ReplayedPool::release(Address address, bool /*may_wait*/) {
  const Held held = held_.extract(address).mapped();
  card_.give_back(held.pages);
  driver_.addresses.release(raw(address));
  tell(address, held.footprint, {}, false);
  return true;
}

Address ReplayedPool::reserve(Bytes bytes) {
  const Address range{driver_.addresses.allocate(bytes).value_or(0)};
  if (range != Address{}) ranges_.insert(range);
  return range;
}

void ReplayedPool::unreserve(Address address, Bytes /*bytes*/) {
  ranges_.erase(address);
  driver_.addresses.release(raw(address));
}

Grant ReplayedPool::forward_to_host(Bytes bytes) {
  const Address address{driver_.addresses.allocate(bytes).value_or(0)};
  if (address == Address{}) return {Status::out_of_memory, {}};
  tell(address, (held_[address] = {footprint_of(bytes, source_.traits())}).footprint, {}, true);
  return {Status::ok, address};
}

Status ReplayedPool::map_on_host(Address address, Bytes bytes) {
  handles_[address] = {bytes};
  tell(address, bytes, range_of(address), true);
  return Status::ok;
}

Status ReplayedPool::map(Address address, Bytes bytes, Bytes handle_bytes) {
  if (!driver_has_room(false) || bytes > card_.free_in_pages()) return Status::out_of_memory;
  for (Bytes done = 0; done < bytes; done += handle_bytes) {
    const Bytes size = std::min(handle_bytes, bytes - done);
    handles_[address + done] = {size, card_.take(source_.kind, size, true).value_or(0)};
    tell(address + done, size, range_of(address), true);
  }
  return Status::ok;
}

bool ReplayedPool::map_again(Address to, Address from, Bytes bytes) {
  handles_[to] = handles_.extract(from).mapped();
  tell(from, bytes, range_of(from), false);
  tell(to, bytes, range_of(to), true);
  return true;
}

bool ReplayedPool::unmap(Address address, Bytes bytes) {
  for (auto handle = handles_.lower_bound(address);
       handle != handles_.end() && handle->first < address + bytes;
       handle = handles_.erase(handle)) {
    card_.give_back(handle->second.pages);
    tell(handle->first, handle->second.footprint, range_of(address), false);
  }
  return true;
}

void ReplayedPool::end(Allocator& allocator) {
  allocator.drop(source_);
  while (!held_.empty()) release(held_.begin()->first, true);
}

}  // namespace cudapool
