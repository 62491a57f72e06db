#include "test/sim/driver/pool.hpp"

#include "test/sim/driver/streams.hpp"

namespace cudapool::sim {
namespace {

constexpr std::uint64_t pool_growth_bytes = std::uint64_t{32} << 20;

}  // namespace

void Pool::settle() {
  for (auto entry = backlogs_.begin(); entry != backlogs_.end();) {
    Backlog& backlog = entry->second;
    for (; !backlog.frees.empty() && reached(backlog.frees.front().mark);
         backlog.frees.pop_front()) {
      backlog.total -= backlog.frees.front().region->bytes();
    }
    backlog.bytes = std::min(backlog.bytes, backlog.total);
    entry = backlog.frees.empty() ? backlogs_.erase(entry) : std::next(entry);
  }
}

std::uint64_t Pool::needed() const {
  std::uint64_t bytes = used;
  for (const auto& [id, backlog] : backlogs_) bytes += backlog.bytes;
  return bytes;
}

bool Pool::reserve(std::uint64_t more) {
  const std::uint64_t wanted = needed() + more;
  if (wanted <= reserved.bytes()) return true;
  if (wanted > max_bytes) return false;
  if (!reserved.resize(round_up(wanted, pool_growth_bytes)) && !reserved.resize(wanted))
    return false;
  reserved_high = std::max(reserved_high, reserved.bytes());
  return true;
}

std::shared_ptr<Region> Pool::take_addresses(std::size_t bytes, Backlog& own) {
  if (!own.frees.empty() && own.frees.back().region->bytes() == bytes) {
    auto region = std::move(own.frees.back().region);
    own.frees.pop_back();
    own.total -= bytes;
    return region;
  }
  return device.pool_addresses.take(bytes);
}

std::shared_ptr<Region> Pool::allocate(std::size_t bytes, Stream& stream) {
  require(bytes <= device.card.capacity(), CUDA_ERROR_OUT_OF_MEMORY);
  // Otherwise only a synchronisation lets a freed block pass to another stream.
  if (reuse_policies.try_emplace(CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC, 1).first->second != 0) {
    settle();
  }
  const std::uint64_t inherited = std::min<std::uint64_t>(backlogs_[stream.id].bytes, bytes);
  if (!reserve(bytes - inherited)) {
    // Before it fails, the driver makes this stream wait for the frees of the others.
    for (auto& [id, backlog] : backlogs_) {
      if (id == stream.id || std::exchange(backlog.bytes, 0) == 0) continue;
      enqueue(stream, {Work::marker, {}, {backlog.frees.back().mark}});
    }
    for (const auto& [key, other] : machine().pools.all()) {
      if (other.get() != this) other->trim_to(0);
    }
    require(reserve(bytes - inherited), CUDA_ERROR_OUT_OF_MEMORY);
  }
  backlogs_[stream.id].bytes -= inherited;
  used += bytes;
  auto region = take_addresses(bytes, backlogs_[stream.id]);
  // Real addresses never run out. These do when a program issues frees for long and never waits.
  while (!region) {
    settle();
    region = device.pool_addresses.take(bytes);
    if (region || backlogs_.empty()) break;
    finish(Mark(backlogs_.begin()->second.frees.back().mark));
  }
  if (!region) used -= bytes;
  require(region != nullptr, CUDA_ERROR_OUT_OF_MEMORY);
  used_high = std::max(used_high, used + miscounted);
  return region;
}

void Pool::free_in_order(std::shared_ptr<Region> region, Stream& stream) {
  Backlog& backlog = backlogs_[stream.id];
  used -= region->bytes();
  backlog.bytes += region->bytes();
  backlog.total += region->bytes();
  backlog.frees.push_back({enqueue(stream, {}), std::move(region)});
}

void Pool::free_now(std::size_t bytes) {
  used -= bytes;
  miscounted += bytes;
  trim_to(release_threshold);
}

void Pool::trim_to(std::uint64_t bytes) {
  settle();
  if (bytes >= reserved.bytes()) return;
  const std::uint64_t kept = round_up(std::max(bytes, needed()), pool_growth_bytes);
  reserved.resize(std::min(kept, reserved.bytes()));
}

CUmemoryPool create_pool(Device& device, Space& memory) {
  const auto pool = std::make_shared<Pool>(device, memory);
  return pool->handle = machine().pools.add(pool);
}

void shrink_pools_to_thresholds() {
  for (const auto& [handle, pool] : machine().pools.all()) pool->trim_to(pool->release_threshold);
}

void empty_pools() {
  for (const auto& [handle, pool] : machine().pools.all()) pool->trim_to(0);
}

void resize_or_refuse(Ballast& ballast, std::uint64_t bytes) {
  if (ballast.resize(bytes)) return;
  empty_pools();
  require(ballast.resize(bytes), CUDA_ERROR_OUT_OF_MEMORY);
}

}  // namespace cudapool::sim
