#include "profile/accounts/survey.hpp"

#include "profile/accounts/pool_map.hpp"

namespace cudapool {

template <typename Visit>
void Survey::for_each_pool(const Account& account, const Visit& visit) {
  for (Pool& pool : pools_) {
    if (&pool.source().account == &account) visit(pool);
  }
}

Fragmentation Survey::shape(const Account& account, bool with_map) {
  Fragmentation shape;
  Bytes total = 0;
  for_each_pool(account, [&](Pool& pool) { total += pool.stock().bytes(); });
  PoolMap map{total};
  for_each_pool(account, [&](Pool& pool) {
    pool.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
      const IdleMemory idle = arena.idle_memory(with_map);
      shape.idle_bytes += idle.bytes;
      shape.stranded_bytes += idle.bytes - idle.returnable;
      shape.holes += idle.blocks;
      shape.largest_hole_bytes = std::max(shape.largest_hole_bytes, idle.largest_block);
      if (!with_map || total == 0) return;
      for (Chunk& chunk : arena.busy_chunks()) map.add(chunk);
      for (Chunk& chunk : arena.idle_chunks()) map.add(chunk);
    });
  });
  if (with_map) shape.map = map.draw();
  return shape;
}

[[gnu::noinline]] void Survey::record_peak(Device& device, Kind kind) noexcept {
  Account& account = device.account(kind);
  if (!account.take_unrecorded_peak()) return;
  const bool notable = account.map_is_due();
  try {
    account.record_peak(shape(account, notable));
  } catch (const std::bad_alloc&) {
    account.record_peak(shape(account, false));
  }
  // A small optimizer's state adds little to a peak, and must still be seen in it.
  if (notable || (traits_of(kind).is_nested() && sites_.can_afford_peak()))
    sites_.note_peak({device.ordinal(), kind});
}

Tally Survey::tally(const Account& account) noexcept {
  Tally sum;
  for_each_pool(account, [&](Pool& pool) {
    pool.arenas().for_each([&](PoolArena& arena) HOLDING(arena.lock) {
      sum.allocations += arena.tally.allocations - arena.tally.withdrawn;
      sum.frees += arena.tally.frees - arena.tally.withdrawn;
      sum.page_hits += arena.tally.page_hits;
      sum.page_hit_bytes += arena.tally.page_hit_bytes;
      sum.unposted += arena.tally.unposted;
    });
  });
  return sum;
}

Bytes Survey::live_bytes(Device& device, Kind kind) noexcept {
  const Account& account = device.account(kind);
  return std::max<std::int64_t>(tally(account).unposted + account.posted(), 0);
}

std::uint64_t Survey::allocations(Device& device, Kind kind) {
  const Account& account = device.account(kind);
  return account.figures(kind, tally(account)).allocations;
}

void Survey::reset_high_water(Device& device, Kind kind) noexcept {
  Account& account = device.account(kind);
  for_each_pool(account, [&](Pool& pool) {
    pool.arenas().for_each([&](PoolArena& arena)
                               HOLDING(arena.lock) { account.post(arena.tally, 0, false); });
  });
  account.reset_high_water();
}

Bytes Survey::idle_bytes(const Budget& budget) noexcept {
  Bytes idle = 0;
  for (Pool& pool : pools_) {
    if (&pool.source().budget != &budget) continue;
    pool.arenas().for_each([&](PoolArena& arena)
                               HOLDING(arena.lock) { idle += arena.idle_memory().bytes; });
  }
  return idle;
}

Figures Survey::figures(Device& device, Kind kind) {
  record_peak(device, kind);
  const Account& account = device.account(kind);
  Figures figures = account.figures(kind, tally(account));
  figures.at_exit = shape(account, true);
  return figures;
}

}  // namespace cudapool
