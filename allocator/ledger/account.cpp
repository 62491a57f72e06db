#include "allocator/ledger/account.hpp"

#include <algorithm>
#include <utility>

namespace cudapool {

void Account::note_peak(std::int64_t live, bool batched) noexcept {
  raise_to(high_water_, live);
  default_pool_.hold(std::max<std::int64_t>(live, 0));
  if (live <= peak_.load(relaxed)) return;
  raise_to(peak_, live);
  // Reading the shape stops every arena for a moment, so busy threads do it less often.
  const std::int64_t recorded = recorded_.load(relaxed);
  if (!batched || live > recorded + recorded / 256) unrecorded_.store(true, relaxed);
}

bool Account::map_is_due() noexcept {
  const std::int64_t drawn = drawn_.load(relaxed);
  const std::int64_t peak = peak_.load(relaxed);
  if (peak <= drawn + drawn / 100) return false;
  drawn_.store(peak, relaxed);
  return true;
}

void Account::record_peak(Fragmentation shape) noexcept {
  const Guard guard{mutex_};
  recorded_.store(peak_.load(relaxed), relaxed);
  if (shape.map.empty()) shape.map = std::move(at_peak_.map);
  at_peak_ = std::move(shape);
}

void Account::reset_peak() noexcept {
  peak_.store(static_cast<std::int64_t>(live()), relaxed);
  peak_reserved_.store(reserved(), relaxed);
  drawn_.store(0, relaxed);
  unrecorded_.store(true, relaxed);
}

Bytes Account::high_water() const noexcept {
  return std::max<std::int64_t>(high_water_.load(relaxed) - aside_.load(relaxed), 0);
}

void Account::set_aside(std::int64_t change) noexcept {
  aside_.fetch_add(change, relaxed);
  high_water_.fetch_add(change, relaxed);
}

[[gnu::hot]] void Account::forwarded(Bytes bytes) noexcept {
  Tally alone;
  forwarded_.fetch_add(1, relaxed);
  post(alone, static_cast<std::int64_t>(bytes), false);
}

[[gnu::hot]] void Account::forwarded_freed(Bytes bytes) noexcept {
  forwarded_frees_.fetch_add(1, relaxed);
  live_.fetch_sub(static_cast<std::int64_t>(bytes), relaxed);
}

void Account::acquired(Bytes bytes) noexcept {
  driver_allocations_.fetch_add(1, relaxed);
  acquired_bytes_.fetch_add(bytes, relaxed);
  raise_to(peak_reserved_, reserved_.fetch_add(bytes, relaxed) + bytes);
}

void Account::note_price(Bytes bytes, std::int64_t nanoseconds) noexcept {
  const double seconds = static_cast<double>(nanoseconds) * 1e-9;
  const Guard guard{mutex_};
  least_price_ = {std::min(least_price_.per_call, seconds),
                  std::min(least_price_.per_byte, seconds / static_cast<double>(bytes))};
}

void Account::returned(Bytes bytes, bool by_call) noexcept {
  if (by_call) driver_frees_.fetch_add(1, relaxed);
  reserved_.fetch_sub(bytes, relaxed);
}

void Account::dropped(Bytes bytes) noexcept {
  live_.fetch_sub(static_cast<std::int64_t>(bytes), relaxed);
  dropped_bytes_.fetch_add(bytes, relaxed);
  dropped_blocks_.fetch_add(1, relaxed);
}

Spared Account::spared(Kind kind, const Tally& sum) const {
  if (sum.allocations == 0) return {};
  const bool is_async = traits_of(kind).stream_ordered;
  const std::uint64_t mappings = is_async ? default_pool_.growths() : sum.page_hits;
  const Bytes bytes = is_async ? default_pool_.grown_bytes() : sum.page_hit_bytes;
  return {minus_or_zero(mappings, driver_allocations_.load(relaxed)),
          minus_or_zero(bytes, acquired_bytes_.load(relaxed))};
}

Figures Account::figures(Kind kind, const Tally& sum) const {
  Figures result;
  result.kind = kind;
  result.allocations = sum.allocations + forwarded_.load(relaxed);
  result.frees = sum.frees + forwarded_frees_.load(relaxed);
  result.failures = failures_.load(relaxed);
  result.driver_allocations = driver_allocations_.load(relaxed);
  result.driver_frees = driver_frees_.load(relaxed);
  result.dropped_bytes = dropped_bytes_.load(relaxed);
  result.dropped_blocks = dropped_blocks_.load(relaxed);
  result.live_bytes = std::max<std::int64_t>(posted() + sum.unposted, 0);
  result.live_blocks = minus_or_zero(result.allocations, result.frees + result.dropped_blocks);
  result.peak_live_bytes = std::max(peak(), result.live_bytes);
  result.reserved_bytes = reserved();
  result.peak_reserved_bytes = peak_reserved_.load(relaxed);
  result.driver_seconds = static_cast<double>(driver_nanoseconds_.load(relaxed)) * 1e-9;
  result.spared = spared(kind, sum);
  const Guard guard{mutex_};
  result.at_peak = at_peak_;
  result.least_price = least_price_;
  return result;
}

}  // namespace cudapool
