#include "allocator/pool/reclaimer.hpp"

#include "allocator/base/timed_wait.hpp"

namespace cudapool {

void Reclaimer::reclaim(Pool& pool, const ReclaimGoal& goal) noexcept {
  pool.source().before_peak_ends();
  ArenaSet& arenas = pool.arenas();
  for (std::size_t index = 0; index < arenas.size(); ++index) {
    if (goal.may_wait == MayWait::for_streams) wait_for_streams(arenas[index]);
    arenas.poll_and_settle(arenas[index]);
  }
  pool.supply().reclaim(goal);
}

// Streams with nothing pending here are waited for too, since the driver's own pool may hold what
// they have freed.
void Reclaimer::wait_for_streams(PoolArena& arena) noexcept {
  const auto next_known = [&](StreamId after) {
    const Guard guard{arena.lock};
    return arena.next_known(after);
  };
  for (StreamId stream = next_known(StreamId::none); stream != StreamId::none;
       stream = next_known(stream)) {
    services_.timeline.wait(stream);
  }
}

void Reclaimer::reclaim(Device& device, Budget& budget, MayWait may_wait) noexcept {
  if (&budget == &device.budget())
    device.card().trim_driver_pools(may_wait == MayWait::for_streams);
  for (Pool& pool : pools_) {
    const bool may_go = may_wait != MayWait::never || pool.traits().returns_holes;
    if (&pool.source().asked().budget == &budget && may_go) reclaim(pool, {.may_wait = may_wait});
  }
  if (may_wait != MayWait::never) {
    wait_until([&] { return budget.returning.load() == 0; }, longest_wait_for_returns);
  }
  // The waits for the streams have passed their frees in the driver's pools too.
  if (&budget == &device.budget() && may_wait == MayWait::for_streams) {
    device.card().trim_driver_pools(false);
  }
}

// Idle managed pages may be on any card or on the host. Gives whether any went.
bool Reclaimer::reclaim_managed() noexcept {
  bool any = false;
  for (Pool& pool : pools_) {
    if (!pool.source().traits().migrates()) continue;
    const Bytes before = pool.stock().bytes();
    reclaim(pool, {.may_wait = MayWait::for_driver});
    any = any || pool.stock().bytes() < before;
  }
  return any;
}

Status Reclaimer::retry(Device& device, Budget& budget, const std::function<Status()>& call,
                        Bytes bytes) noexcept {
  const bool is_card = &budget == &device.budget();
  const bool may_have_idle = budget.has_pooled.load() || (is_card && device.spilled_bytes() != 0);
  std::uint64_t returns = budget.returns.load();
  for (int round = 0; may_have_idle && round < most_rounds; ++round) {
    reclaim(device, budget, may_wait_in_round(round));
    const std::uint64_t before = std::exchange(returns, budget.returns.load());
    if (!is_worth_another_try(round, returns != before)) break;
    if (const Status status = call(); status != Status::out_of_memory) return status;
  }
  if (reclaim_managed()) {
    if (const Status status = call(); status != Status::out_of_memory) return status;
  }

  // No neighbour can raise the limit.
  if (!is_card || bytes > budget.left_under_limit()) return Status::out_of_memory;
  for (int round = 0; round < most_requests_to_neighbours; ++round) {
    const std::optional<Bytes> given = device.card().ask_neighbours();
    if (!given) break;
    services_.observer->neighbours_gave(device, *given);
    // One that gave nothing may just have given it to another who asked.
    if (const Status status = call(); status != Status::out_of_memory) return status;
    if (*given == 0) break;
  }
  return Status::out_of_memory;
}

// Memory on its way to the driver is neither idle nor free.
void Reclaimer::wait_for_decay(const Budget& budget) const noexcept {
  const auto is_over = [&] {
    const std::thread::id thread = decaying_.load();
    return thread == std::thread::id{} || thread == std::this_thread::get_id() ||
           budget.returning.load() == 0;
  };
  wait_until(is_over, longest_wait_for_returns);
}

Usage Reclaimer::usage(Device& device) noexcept {
  Budget& budget = device.budget();
  wait_for_decay(budget);
  Bytes idle = 0;
  Bytes largest_in_reserve = 0;
  for (Pool& pool : pools_) {
    if (&pool.source().budget != &budget) continue;
    pool.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
      pool.arenas().file_recent(arena);
      idle += arena.idle_memory(true).returnable;
      largest_in_reserve = std::max(largest_in_reserve, arena.largest_in_reserve());
    });
  }

  const Usage card = device.observe();
  const Bytes free = std::min(card.free, minus_or_zero(budget.limit(), budget.held())) + idle;
  const Bytes total = std::min(card.total, budget.limit());
  // What is left of a reserve in use can serve an allocation, but can't be joined to the rest.
  return {std::min(total, std::max(free, round_down(largest_in_reserve, small_chunk))), total};
}

// The allowance is shared, so what other pools have left idle goes before what was just in use.
// Memory of a context that this call has not waited for is left to the next tick.
void Reclaimer::trim_others(Pool& pool) noexcept {
  const Source& own = pool.source();
  const std::int64_t latest_ms = services_.now_ms() - 1;
  for (Pool& other : pools_) {
    if (!pool.is_over_shared_allowance()) return;
    const Source& theirs = other.source();
    if (&other == &pool || &theirs.budget != &own.budget || other.cached_bytes() == 0) continue;
    other.crowds_another.store(true);
    if (!theirs.traits().stream_ordered && theirs.context.load() != own.context.load()) continue;
    other.supply().trim_for(pool, latest_ms);
  }
}

[[gnu::noinline]] void Reclaimer::trim(Pool& pool) noexcept {
  trim_others(pool);
  pool.supply().trim();
  // The program may now tell another process that the memory is there.
  if (pool.cache().is_releasing()) wait_for_decay(pool.source().budget);
}

void Reclaimer::decay(Pool& pool, std::int64_t stale_before_ms,
                      std::int64_t last_tick_ms) noexcept {
  const Source& source = pool.source();
  if (pool.crowds_another.exchange(false)) {
    stale_before_ms = std::max(stale_before_ms, last_tick_ms - 1);
  }
  // Filing changes which block the next call gets, so with no decay the clock seldom does it.
  constexpr std::int64_t ms_per_second = 1000;
  if (services_.options.decay || last_tick_ms / ms_per_second != services_.second())
    pool.arenas().file_all_recent();
  pool.notice_large_release();
  // Another process may have taken the headroom since the pool last grew.
  if (source.traits().on_card() && pool.cached_bytes() != 0) source.device.observe_in_tick();
  decaying_.store(std::this_thread::get_id());
  pool.supply().decay(stale_before_ms);
  decaying_.store({});
}

}  // namespace cudapool
