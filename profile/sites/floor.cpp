#include "profile/sites/floor.hpp"

#include <algorithm>
#include <new>

namespace cudapool {
namespace {

// Fewer rises, cycles or steps than this are never growth, however they came.
constexpr std::uint64_t least_rises = 3;
constexpr std::size_t most_stairs = 32;

}  // namespace

// A pass visits each layer once, and each layer has a tensor that was there before.
bool Rise::outlasts_a_pass() const {
  return last.steps - first.steps >= least_rises ||
         std::max(rounds, last.laps - first.laps) > first.live_tensors;
}

bool Rise::is_recent(const Milestone& now) const {
  constexpr std::int64_t least_rest_ms = 2000;
  return minus_or_zero(now.calls, last.calls) <= (last.calls - first.calls) / 2 &&
         now.ms - last.ms <= std::max(least_rest_ms, last.ms - first.ms);
}

// Loading data frees its temporaries as a leaking loop does. Where no model tells the two apart,
// the loop that was a small part of the run was the loading.
bool Rise::stands(const Milestone& now) const {
  constexpr std::uint64_t longest_sequel = 3;
  if (ran_a_model()) return true;
  if (now.model_tensors != last.model_tensors) return false;
  if (!in_cycles) return is_recent(now);
  return minus_or_zero(now.calls, last.calls) <= longest_sequel * (last.calls - first.calls);
}

std::uint64_t Floor::lower(Stairs& stairs, Pile level) noexcept {
  if (stairs.empty() || stairs.back().level.bytes <= level.bytes) return 0;
  const Stair top = stairs.back();
  const auto above = std::ranges::partition_point(
      stairs, [&](const Stair& stair) { return stair.level.bytes < level.bytes; });
  above->level = level;
  stairs.erase(level.bytes == 0 ? above : above + 1, stairs.end());
  if (top.level.blocks != 0) return minus_or_zero(top.level.blocks, level.blocks);
  return top.rises - (stairs.empty() ? 0 : stairs.back().rises);
}

void Floor::raise(Stairs& stairs, Pile level) const {
  const Stair below = stairs.empty() ? Stair{.level = {}, .reached = last_} : stairs.back();
  if (level.bytes <= below.level.bytes) return;
  const bool has_cycled = last_.frees != below.reached.frees;
  stairs.push_back({level, last_, below.rises + 1, below.cycles + (has_cycled ? 1 : 0)});
}

// The stairs that stay are spread evenly over the run.
void Floor::forget_one(Stairs& stairs) noexcept {
  const auto gap_without = [](Stairs::const_iterator stair) {
    return stair[1].reached.calls - stair[-1].reached.calls;
  };
  auto closest = stairs.begin() + 1;
  for (auto stair = closest; stair + 1 != stairs.end(); ++stair) {
    if (gap_without(stair) <= gap_without(closest)) closest = stair;
  }
  stairs.erase(closest);
}

[[gnu::hot]] void Floor::note(Pile left, const Loops& loops) noexcept try {
  highest_ = std::max(highest_, left.bytes);
  deepest_fall_ = std::max(deepest_fall_, highest_ - left.bytes);
  longest_fall_ = std::max(longest_fall_, lower(stairs_, left));
  if (left.bytes > top().bytes) {
    if (stairs_.size() == most_stairs) forget_one(stairs_);
    raise(stairs_, left);
    leader_ = loops.leader();
  }
  last_ = loops.progress();
} catch (const std::bad_alloc&) {
  // The next allocation adds this stair to its own.
  return;
}

// The first third is a warm-up. The floor must rise in the second, and keep pace in the last.
bool Floor::is_steady(const Stairs& stairs, std::uint64_t end, std::uint64_t fall) const {
  const std::uint64_t start = stairs.front().reached.calls;
  const auto after_thirds = [&](std::uint64_t thirds) -> const Stair& {
    const std::uint64_t calls = start + (end - start) * thirds / 3;
    return std::ranges::partition_point(
        stairs, [&](const Stair& stair) { return stair.reached.calls <= calls; })[-1];
  };
  const Stair& warm = after_thirds(1);
  const Stair& middle = after_thirds(2);
  const Stair& top = stairs.back();
  const Bytes middle_gain = middle.level.bytes - warm.level.bytes;
  if (middle_gain == 0 || 2 * (top.level.bytes - middle.level.bytes) < middle_gain) return false;

  // A site that has let go of such a pile before, as after each epoch, is taken to do so again.
  const std::uint64_t usual_pile = fall + fall / 4;
  // A queue of ragged blocks wanders by a small share of what it holds.
  constexpr std::uint64_t plain_gain = 16;
  const Bytes gain = top.level.bytes - warm.level.bytes;
  const bool is_large_share = gain >= top.level.bytes / 4;
  if (top.level.blocks > warm.level.blocks + 1) {
    return top.level.blocks > stairs.front().level.blocks + usual_pile &&
           (is_large_share || top.level.blocks >= warm.level.blocks + plain_gain);
  }
  const std::uint64_t rises = std::min(middle.rises - warm.rises, top.rises - middle.rises);
  if (top.level.blocks == 0 && rises >= plain_gain)
    return top.rises > stairs.front().rises + usual_pile;

  // The same blocks have become larger. Ragged ones do so by chance, and have fallen as far before.
  // Batches that are sorted by length do so steadily, but are small.
  constexpr Bytes falls_outgrown = 4;
  return is_large_share && top.level.bytes >= 16_MiB && rises > 1 &&
         gain / falls_outgrown >= deepest_fall_;
}

std::optional<Rise> Floor::rise(Pile held, const Loops& loops) const {
  if (stairs_.size() < least_rises) return std::nullopt;
  Stairs stairs = stairs_;
  const std::uint64_t fall = std::max(longest_fall_, lower(stairs, held));
  raise(stairs, held);
  if (stairs.size() <= least_rises) return std::nullopt;
  const std::uint64_t end = std::max(stairs.back().reached.calls, loops.last_seen(leader_));

  // A leak may begin late, at a site that has long held something.
  const std::uint64_t half = (end - stairs.front().reached.calls) / 2;
  const auto pause = std::ranges::adjacent_find(stairs, [&](const Stair& one, const Stair& next) {
    return next.reached.calls - one.reached.calls > half;
  });
  if (pause != stairs.end()) stairs.erase(stairs.begin(), pause + 1);

  const Stair& first = stairs.front();
  const Stair& last = stairs.back();
  const std::uint64_t rises = last.rises - first.rises;
  if (rises < least_rises || !is_steady(stairs, end, fall)) return std::nullopt;
  return Rise{
      first.reached,
      last.reached,
      {last.level.bytes - first.level.bytes, minus_or_zero(last.level.blocks, first.level.blocks)},
      rises,
      last.cycles - first.cycles >= least_rises};
}

}  // namespace cudapool
