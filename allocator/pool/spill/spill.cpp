#include "allocator/pool/spill/spill.hpp"

namespace cudapool {

Spill::Spill(Source& asked, PageBacking* pages, std::uint32_t number)
    : pages_{pages},
      source_{.device = asked.device,
              .kind = asked.kind,
              .number = number,
              .account = asked.account,
              .budget = no_bound_,
              .context = StreamId::none,
              .backings = {pages != nullptr ? this : nullptr},
              .stands_in_for = &asked} {}

// Gives the bytes that it mapped.
Bytes Spill::map_on_card(Address address, Bytes most) noexcept {
  Budget& card = source_.device.budget();
  const Bytes room = std::min(source_.device.room_beside_code(), card.left_under_limit());
  const Bytes bytes = std::min(round_down(room, page_bytes), most);
  if (bytes == 0 || !card.charge(bytes)) return 0;
  // The chunk goes back whole, so a large handle pins nothing.
  if (pages_->map(address, bytes, bytes) == Status::ok) return bytes;
  card.refund(bytes);
  return 0;
}

bool Spill::map_on_host(Address address, Split split) noexcept {
  Device& device = source_.device;
  if (!device.may_spill(split.on_host)) return false;
  if (pages_->map_on_host(address + split.on_card, split.on_host) == Status::ok) {
    try {
      const Guard guard{mutex_};
      chunks_.emplace(address, split);
      return true;
    } catch (const std::bad_alloc&) {
      pages_->unmap(address + split.on_card, split.on_host);
    }
  }
  device.did_not_spill(split.on_host);
  return false;
}

Grant Spill::acquire(Bytes bytes) {
  constexpr Grant no_room{Status::out_of_memory, {}};
  Device& device = source_.device;
  // So a request that can't be served costs no pages.
  const Bytes least_on_host = std::max(minus_or_zero(bytes, device.budget().total()), page_bytes);
  if (!device.may_spill(least_on_host)) return no_room;
  device.did_not_spill(least_on_host);

  const Address address = pages_->reserve(bytes);
  if (address == Address{}) return no_room;
  const Bytes on_card = map_on_card(address, bytes - page_bytes);
  if (map_on_host(address, {on_card, bytes - on_card})) {
    device.spilled(source_.kind, bytes - on_card);
    return {Status::ok, address};
  }
  if (on_card != 0) pages_->unmap(address, on_card);
  device.budget().refund(on_card);
  pages_->unreserve(address, bytes);
  return no_room;
}

bool Spill::release(Address address, bool /*may_wait*/) {
  decltype(chunks_)::node_type chunk;
  {
    const Guard guard{mutex_};
    chunk = chunks_.extract(address);
  }
  if (chunk.empty()) return true;
  const auto [on_card, on_host] = chunk.mapped();
  if (!pages_->unmap(address, on_card + on_host)) {
    const Guard guard{mutex_};
    chunks_.insert(std::move(chunk));
    return false;
  }
  pages_->unreserve(address, on_card + on_host);
  source_.device.unspilled(source_.kind, on_host);
  source_.device.budget().refund(on_card);
  return true;
}

void Spill::release_all() noexcept {
  const auto first = [this] {
    const Guard guard{mutex_};
    return chunks_.empty() ? Address{} : chunks_.begin()->first;
  };
  for (Address address = first(); address != Address{} && release(address, true);)
    address = first();
}

}  // namespace cudapool
