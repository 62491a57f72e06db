#include "allocator/pool/forwarder.hpp"

namespace cudapool {
namespace {

Bytes charge_for(const Source& source, Bytes footprint) {
  return source.traits().limited ? footprint : 0;
}

}  // namespace

Grant Forwarder::forward(Source& source, const Request& request, const Direct& direct) noexcept {
  // No driver grants such a size, and its own refusal is the one to pass on.
  const bool absurd = request.bytes > Budget::unlimited / 4;
  const Bytes footprint = absurd ? 0 : footprint_of(request.bytes, source.traits());
  const bool has_room = source.is_spill() ? source.device.may_spill(footprint)
                                          : source.budget.charge(charge_for(source, footprint));
  if (!has_room) return {Status::out_of_memory, {}};
  const Grant grant = source.ask_driver(
      *services_.observer, request.own_pool ? Asker::own_pool : Asker::program, direct);
  if (grant.status != Status::ok || grant.address == Address{}) {
    source.is_spill() ? source.device.did_not_spill(footprint)
                      : source.budget.refund(charge_for(source, footprint));
    return grant;
  }

  if (source.is_spill()) source.device.spilled(source.kind, footprint);
  forget_all_in(grant.address, request.bytes);
  source.account.acquired(footprint);
  open_books(source, grant.address, request);
  return grant;
}

bool Forwarder::hold(Source& source, Address address, Bytes bytes) noexcept {
  forget_all_in(address, bytes);
  return open_books(source, address, {bytes});
}

void Forwarder::resize(Source& source, std::int64_t change) noexcept {
  if (change > 0) {
    source.measured.fetch_add(change);
    source.budget.overdraw(charge_for(source, change));
    // The card was first observed with its context on it.
    if (source.traits().on_card() && !source.traits().limited && source.kind != Kind::context)
      source.budget.narrow(change);
    return source.account.acquired(change);
  }
  Bytes before = source.measured.load();
  while (!source.measured.compare_exchange_weak(before, minus_or_zero(before, -change))) continue;
  const Bytes returned = std::min<Bytes>(before, -change);
  source.account.returned(returned, false);
  source.budget.refund(charge_for(source, returned));
}

bool Forwarder::open_books(Source& source, Address address, const Request& request) noexcept {
  if (request.own_pool) source.account.set_aside(static_cast<std::int64_t>(request.bytes));
  source.account.forwarded(request.bytes);
  const Holdings::Entry entry{
      {.requested = request.bytes, .second = services_.second()}, &source, request.own_pool};
  // With no entry its free will not be recognised, so it must not count as a leak.
  const bool is_entered = holdings_.add(address, entry);
  if (!is_entered) close_books(entry, true);
  return is_entered;
}

void Forwarder::close_books(const Holdings::Entry& entry, bool freed) noexcept {
  const Source& source = *entry.source;
  const Bytes bytes = entry.record.requested;
  freed ? source.account.forwarded_freed(bytes) : source.account.dropped(bytes);
  if (entry.own_pool) source.account.set_aside(-static_cast<std::int64_t>(bytes));
  if (source.traits().measured) return;
  const Bytes footprint = footprint_of(bytes, source.traits());
  source.account.returned(footprint, freed);
  source.is_spill() ? source.device.unspilled(source.kind, footprint)
                    : source.budget.refund(charge_for(source, footprint));
}

[[gnu::noinline]] void Forwarder::freed(const Holdings::Taken& block, StreamId stream) noexcept {
  block.mapped().source->before_peak_ends();
  if (services_.observer->hears_of_frees) services_.observer->freeing(block.key(), stream);
  close_books(block.mapped(), true);
}

void Forwarder::forget_all_in(Address begin, Bytes bytes) noexcept {
  while (const Holdings::Taken stale = holdings_.take_one_in(begin, bytes)) {
    freed(stale, StreamId::none);
    services_.watcher->freed_unseen(*stale.mapped().source, stale.mapped().record);
  }
}

void Forwarder::drop(Source& source) noexcept {
  resize(source, -static_cast<std::int64_t>(source.measured.load()));
  holdings_.remove_if([&](const Holdings::Entry& entry) {
    if (entry.source == &source) close_books(entry, false);
    return entry.source == &source;
  });
}

}  // namespace cudapool
