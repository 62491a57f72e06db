// What the Allocator does with a request that its thread's arena can't serve at once.
#include <bit>

#include "allocator/base/invariant.hpp"
#include "allocator/pool/allocator.hpp"
#include "allocator/pool/idle_search.hpp"

namespace cudapool {
namespace {

Grant grow(Pool& pool, const Request& request, ArenaChoice& choice, bool is_full) {
  PoolArena& home = pool.with_home(choice, [](PoolArena& arena) -> PoolArena& { return arena; });
  const Grant grant = pool.supply().grow(request, home, is_full);
  // A check walks every block, so it is made ever more seldom.
  assert_invariant(
      [&] { return !std::has_single_bit(pool.source().budget.charges()) || pool.invariant(); });
  return grant;
}

}  // namespace

// Makes the attempt again for as long as it runs out of memory and the Reclaimer finds some: this
// process's idle memory first, and then its neighbours'.
template <typename Attempt>
Status Allocator::with_room(Source& source, Bytes bytes, const Attempt& attempt) noexcept {
  const Status status = attempt();
  if (status != Status::out_of_memory) return status;
  Budget& budget = source.traits().on_host() ? source.budget : source.device.budget();
  return reclaimer_.retry(source.device, budget, std::cref(attempt), bytes);
}

BlockGrant Allocator::allocate(Source& source, const Request& request, ArenaChoice& choice,
                               const Direct& direct, const Direct* on_host) noexcept {
  constexpr Grant no_room{Status::out_of_memory, {}};
  const Bytes reserved_before = source.account.reserved();
  BlockGrant answer;
  const auto give = [&](Grant grant, const Source& holder, bool is_pooled) {
    answer = {grant, &holder, is_pooled, source.account.reserved() > reserved_before,
              answer.refused_reserve};
    return grant.status;
  };
  const auto found = [&](Address address, const Source& holder) {
    return address != Address{} && give({Status::ok, address}, holder, true) == Status::ok;
  };

  // Once a spill has shown that the job doesn't fit, some of the card is left for its code.
  bool may_spill =
      source.spill != nullptr && request.bytes != 0 && (!request.unpooled || on_host != nullptr);
  bool spares_code = may_spill && source.device.spilled_bytes() != 0 && !timeline().capturing();
  const auto may_take = [&](Bytes bytes) {
    return !spares_code || bytes <= source.device.room_beside_code();
  };
  const auto from_driver = [&] {
    return give(may_take(request.bytes) ? forwarder_.forward(source, request, direct) : no_room,
                source, false);
  };

  do {
    // 1. A capture may forbid the call. Only running out shows that it is allowed, and needs the
    // pool.
    if (timeline().capturing() && from_driver() != Status::out_of_memory) return answer;

    bool may_find_room = request.bytes <= source.budget.total() || source.traits().migrates();
    if (source.pools(request)) {
      Pool& pool = *source.pool;
      answer.refused_reserve += reserve_once(source);
      // 2. A hit, which the reserve or another thread's free may have made possible.
      if (found(try_allocate(source, request, choice), source)) return answer;
      IdleSearch search{pool, timeline(), request};
      const Bytes growth = chunk_size_for(pool.shape_of(request.bytes));
      int tries = 0;
      const auto from_pool = [&] {
        const bool is_full = ++tries > 1 && may_wait_in_round(tries - 2) != MayWait::never;
        // 3. Idle memory that streams have passed since, or that other arenas hold.
        if (found(search.in_pool(choice), source)) return Status::ok;
        // 4. New memory for the pool.
        const Grant grant = may_take(growth) ? grow(pool, request, choice, is_full) : no_room;
        if (give(grant, source, true) != Status::out_of_memory) return grant.status;
        // 5. Another kind's reserve, which can't go back to the driver while it is in use.
        for (Pool& other : pools_) {
          if (found(search.in_reserve_of(other), other.source())) return Status::ok;
        }
        return Status::out_of_memory;
      };
      // 6. The last three again as room is made, and at last any hole, whatever it strands.
      may_find_room = with_room(source, growth, from_pool) != Status::out_of_memory;
      if (may_find_room ? answer.address != Address{} : found(search.anywhere(), source))
        return answer;
    }

    // 7. The program's own call, so that every error is the driver's. It may also have room for a
    // small block where it has none for a chunk.
    may_find_room ? with_room(source, request.bytes, from_driver) : from_driver();
    if (answer.status != Status::out_of_memory) return answer;

    // 8. The host's memory, and if that fails, the room that was left for code.
    if (!std::exchange(may_spill, false) || request.spills_later) break;
    Source& stand_in = source.spill->source();
    if (const Grant grant = spill(stand_in, request, on_host); grant.address != Address{}) {
      give(grant, stand_in, on_host == nullptr);
      return answer;
    }
  } while (std::exchange(spares_code, false));

  source.account.failed();
  return answer;
}

Grant Allocator::spill(Source& stand_in, const Request& request, const Direct* on_host) noexcept {
  if (on_host != nullptr) return forwarder_.forward(stand_in, request, *on_host);
  if (!stand_in.pools(request)) return {};
  ArenaChoice first;
  const Address address = IdleSearch{*stand_in.pool, timeline(), request}.in_pool(first);
  return address != Address{} ? Grant{Status::ok, address}
                              : grow(*stand_in.pool, request, first, false);
}

// Gives the bytes of a reserve that didn't fit.
Bytes Allocator::reserve_once(Source& source) noexcept {
  const Amount& amount = options().size;
  if (!source.traits().on_card() || amount.is_zero()) return 0;
  Bytes refused = 0;
  source.device.reserve_once([&] {
    source.device.observe();
    Bytes bytes = amount.resolve(source.budget.total(), source.budget.room());
    if (amount.basis != Amount::Basis::bytes) bytes = round_down(bytes, small_chunk);
    if (bytes != 0 && !reserve(source, bytes)) refused = bytes;
  });
  return refused;
}

bool Allocator::admit(Source& source, Bytes bytes) noexcept {
  const auto fits = [&] {
    return bytes <= source.budget.left_under_limit() ? Status::ok : Status::out_of_memory;
  };
  if (with_room(source, bytes, fits) == Status::ok) return true;
  source.account.failed();
  return false;
}

}  // namespace cudapool
