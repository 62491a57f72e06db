#include "test/sim/driver/pool.hpp"

#include <sys/mman.h>

#include "test/sim/driver/overheads.hpp"
#include "test/sim/driver/streams.hpp"

namespace cudapool::sim {
namespace {

bool is_settled(const Mark& freed) { return !freed.queue; }

}  // namespace

bool Pool::allows(CUmemPool_attribute policy) {
  return reuse_policies.try_emplace(policy, 1).first->second != 0;
}

// Several times the card, so that memory runs out before addresses do.
void Pool::reserve_addresses() {
  const std::uint64_t span = 4 * round_up(device.memory.capacity(), 8 * pool_page_bytes);
  range_ = lease_addresses(span + pool_page_bytes);
  const CUdeviceptr start = round_up(range_->address(), pool_page_bytes);
  holes_[start] = {start + span};
}

void Pool::add_settled_hole(CUdeviceptr start, CUdeviceptr end) {
  const auto following = holes_.find(end);
  if (following != holes_.end() && is_settled(following->second.freed)) {
    end = following->second.end;
    holes_.erase(following);
  }
  const auto above = holes_.upper_bound(start);
  if (above != holes_.begin()) {
    const auto& [before, hole] = *std::prev(above);
    if (hole.end == start && is_settled(hole.freed)) start = before;
  }
  holes_[start] = {end};
}

void Pool::settle() {
  for (auto& [id, frees] : backlogs_) {
    for (; !frees.empty() && reached(frees.front().mark); frees.pop_front()) {
      const auto& [mark, start, end] = frees.front();
      // Later blocks may have taken parts of it.
      for (auto next = holes_.lower_bound(start); next != holes_.end() && next->first < end;) {
        const auto [address, hole] = *next;
        if (hole.freed.queue == mark.queue && hole.freed.position == mark.position) {
          holes_.erase(next);
          add_settled_hole(address, hole.end);
        }
        next = holes_.upper_bound(address);
      }
    }
  }
  std::erase_if(backlogs_, [](const auto& entry) { return entry.second.empty(); });
}

void Pool::split_hole_at(CUdeviceptr address) {
  Hole& hole = std::prev(holes_.lower_bound(address))->second;
  if (hole.end <= address) return;
  holes_[address] = hole;
  hole.end = address;
}

std::optional<CUdeviceptr> Pool::lowest_fit(std::uint64_t bytes, const Usable& usable) const {
  CUdeviceptr start = 0;
  CUdeviceptr end = 0;
  for (const auto& [address, hole] : holes_) {
    if (!usable(hole.freed)) continue;
    if (address != end) start = address;
    end = hole.end;
    if (end - start >= bytes) return start;
  }
  return std::nullopt;
}

bool Pool::is_idle(CUdeviceptr page, const Usable& usable) const {
  auto next = holes_.upper_bound(page);
  if (next == holes_.begin()) return false;
  CUdeviceptr covered = page;
  for (--next; next != holes_.end() && next->first <= covered; ++next) {
    if (next->second.end <= covered || !usable(next->second.freed)) return false;
    covered = next->second.end;
    if (covered >= page + pool_page_bytes) return true;
  }
  return false;
}

// The addresses must all lie in holes.
void Pool::await_frees(CUdeviceptr start, CUdeviceptr end, Stream& stream) {
  std::vector<Mark> frees;
  for (auto next = std::prev(holes_.upper_bound(start)); next != holes_.end() && next->first < end;
       ++next) {
    const Mark& freed = next->second.freed;
    if (!is_settled(freed) && freed.queue != stream.queue) frees.push_back(freed);
  }
  if (!frees.empty()) enqueue(stream, {Work::marker, {}, std::move(frees)});
}

// Puts pages under the addresses. Idle ones move there before any is taken from the card.
bool Pool::cover(CUdeviceptr start, CUdeviceptr end, const Usable& usable, bool may_grow,
                 Stream& stream) {
  const CUdeviceptr first = round_down(start, pool_page_bytes);
  std::vector<CUdeviceptr> bare;
  for (CUdeviceptr page = first; page < end; page += pool_page_bytes) {
    if (!pages_.contains(page)) bare.push_back(page);
  }
  std::vector<CUdeviceptr> idle;
  for (auto next = pages_.rbegin(); next != pages_.rend() && idle.size() < bare.size(); ++next) {
    const CUdeviceptr page = next->first;
    if ((page < first || page >= end) && is_idle(page, usable)) idle.push_back(page);
  }
  const std::uint64_t growth = (bare.size() - idle.size()) * pool_page_bytes;
  if (growth != 0 && !(may_grow && reserved.resize(reserved.bytes() + growth))) return false;
  reserved_high = std::max(reserved_high, reserved.bytes());
  for (const CUdeviceptr page : idle) {
    await_frees(page, page + pool_page_bytes, stream);
    if (is_idle(page, is_settled)) madvise(pointer_to(page), pool_page_bytes, MADV_DONTNEED);
    pages_.erase(page);
  }
  for (const CUdeviceptr page : bare) pages_[page] = machine().next_id();
  return true;
}

std::optional<CUdeviceptr> Pool::place(std::uint64_t bytes, const Usable& usable, bool may_grow,
                                       Stream& stream) {
  const auto start = lowest_fit(bytes, usable);
  if (!start || !cover(*start, *start + bytes, usable, may_grow, stream)) return std::nullopt;
  await_frees(*start, *start + bytes, stream);
  split_hole_at(*start + bytes);
  holes_.erase(holes_.find(*start), holes_.lower_bound(*start + bytes));
  return start;
}

CUdeviceptr Pool::allocate(std::size_t bytes, Stream& stream) {
  require(bytes <= device.memory.capacity() && used + bytes <= max_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  if (!range_) reserve_addresses();
  // Otherwise only a synchronisation lets a freed block pass to another stream.
  if (allows(CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC)) settle();
  const std::uint64_t length = round_up(bytes, block_alignment);
  Positions earlier{{stream.queue.get(), UINT64_MAX}};
  const Usable in_order = [&](const Mark& freed) {
    return is_settled(freed) || earlier[freed.queue.get()] >= freed.position;
  };
  auto address = place(length, in_order, /*may_grow=*/false, stream);
  if (!address) {
    if (allows(CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES)) {
      earlier = positions_before(end_of(stream.queue));
    }
    address = place(length, in_order, /*may_grow=*/true, stream);
  }
  if (!address) {
    // Before it fails, the driver makes this stream wait for the frees of the others.
    for (const auto& [key, other] : machine().pools.all()) {
      if (other.get() != this) other->trim_to(0);
    }
    evict_managed_memory(reserved.budget());
    const Usable any = [](const Mark&) { return true; };
    address = place(length, any, /*may_grow=*/true, stream);
  }
  require(address.has_value(), CUDA_ERROR_OUT_OF_MEMORY);
  used += bytes;
  used_high = std::max(used_high, used + miscounted);
  return *address;
}

void Pool::free_in_order(CUdeviceptr address, std::size_t bytes, Stream& stream) {
  const CUdeviceptr end = address + round_up(bytes, block_alignment);
  // The range outlives the pool until the stream has passed the free.
  const Mark mark = enqueue(stream, {Work::marker, [range = range_] {}});
  used -= bytes;
  holes_[address] = {end, mark};
  backlogs_[stream.id].push_back({mark, address, end});
}

void Pool::free_now(CUdeviceptr address, std::size_t bytes) {
  used -= bytes;
  miscounted += bytes;
  add_settled_hole(address, address + round_up(bytes, block_alignment));
  trim_to(release_threshold);
}

void Pool::trim_to(std::uint64_t bytes) {
  settle();
  for (auto next = pages_.end(); next != pages_.begin();) {
    if (reserved.bytes() - pool_page_bytes < bytes) return;
    if (!is_idle((--next)->first, is_settled)) continue;
    madvise(pointer_to(next->first), pool_page_bytes, MADV_DONTNEED);
    reserved.resize(reserved.bytes() - pool_page_bytes);
    next = pages_.erase(next);
  }
}

std::uint64_t Pool::page_id(CUdeviceptr address) const {
  return pages_.at(round_down(address, pool_page_bytes));
}

CUmemoryPool create_pool(Device& device, Budget& memory) {
  const auto pool = std::make_shared<Pool>(device, memory);
  return pool->handle = machine().pools.add(pool);
}

void shrink_pools_to_thresholds() {
  for (const auto& [handle, pool] : machine().pools.all()) pool->trim_to(pool->release_threshold);
}

void reclaim_or_refuse(const Budget& card, const std::function<bool()>& attempt) {
  if (attempt()) return;
  for (const auto& [handle, pool] : machine().pools.all()) pool->trim_to(0);
  if (attempt()) return;
  evict_managed_memory(card);
  require(attempt(), CUDA_ERROR_OUT_OF_MEMORY);
}

void resize_or_refuse(Ballast& ballast, std::uint64_t bytes) {
  reclaim_or_refuse(ballast.budget(), [&] { return ballast.resize(bytes); });
}

}  // namespace cudapool::sim
