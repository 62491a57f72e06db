// Steps that allocate and free.
#include <algorithm>

#include "test/differential/program.hpp"

namespace cudapool::differential {
namespace {

constexpr std::size_t most_blocks = 48;
// A live async block pins the pages that it touches, and where it lies is the allocator's choice.
constexpr std::size_t async_page = 32 << 20;

}  // namespace

// The program stays within 95% of a card, where every request must succeed.
std::size_t Program::room_on(int device) const {
  std::size_t taken = unsettled_bytes_[device];
  for (const Block& block : blocks_) {
    if (block.kind == Kind::pinned || block.kind == Kind::managed) continue;
    if (device_of(block.owner) != device) continue;
    taken += footprint(block.contents->bytes) + (block.kind == Kind::async ? async_page : 0);
  }
  const std::size_t share = manner_.alone ? card_bytes_ / 100 * 95 : card_bytes_ / 8;
  return share - std::min(share, taken);
}

void Program::allocate_any() {
  if (blocks_.size() >= most_blocks) return free_any();
  static constexpr std::array kinds{Kind::device, Kind::device, Kind::device,  Kind::device,
                                    Kind::async,  Kind::async,  Kind::async,   Kind::async,
                                    Kind::pinned, Kind::pinned, Kind::managed, Kind::physical};
  const Kind kind = kinds[below(kinds.size())];
  const bool on_host = kind == Kind::pinned || kind == Kind::managed;
  std::size_t bytes = std::size_t{16} << below(on_host ? 19 : 24);
  bytes += below(bytes);
  // Programs repeat their sizes, and that is when a pool reuses.
  if (one_in(2)) bytes = std::size_t{4096} << (5 * below(3) + 2);
  allocate(kind, pick_place(), kind == Kind::physical ? whole_pages(bytes) : bytes);
}

void Program::fill_card() {
  if (capture_) return;
  const bool tightly = one_in(2);
  for (std::size_t index = blocks_.size(); tightly && index-- > 0;) {
    if (blocks_[index].kind == Kind::async) free_block(index);
  }
  fill_card_from(pick_place());
}

void Program::fill_card_from(Place place) {
  settle();
  const std::size_t bytes = room_on(device_of(place)) / page * page;
  static constexpr std::array kinds{Kind::device, Kind::async, Kind::physical};
  const std::size_t before = blocks_.size();
  if (bytes != 0) allocate(kinds[below(kinds.size())], place, bytes);
  if (blocks_.size() == before) return;
  note("card filled", device_of(place));
  if (!one_in(3)) free_block(before);
}

Program::Block Program::make_block(Kind kind, Place place, std::size_t bytes) {
  contents_.push_back({.bytes = bytes, .block = contents_.size() + 1});
  note("new block", contents_.size());
  note("bytes", bytes);
  return {kind, root_of(place), &contents_.back()};
}

void Program::allocate(Kind kind, Place place, std::size_t bytes) {
  const auto fits = [&] { return footprint(bytes) <= room_on(device_of(place)); };
  if (!fits() && !capture_ && unsettled_bytes_[device_of(place)] != 0) settle();
  if (!fits()) return free_any();
  allocate_on(kind, pick_lane(place), bytes);
}

bool Program::allocate_on(Kind kind, const Lane& lane, std::size_t bytes) {
  Block block = make_block(kind, lane.place, bytes);
  block.contents->starts_zero = kind != Kind::async && bytes >= page;
  bool granted = false;
  run_on(lane, [&] { granted = request(block, lane); });
  expect(granted || capture_ || manner_.patient, "an allocation that fits was refused");
  if (!granted) return false;
  // An event on the allocating stream is work too, and would make up for ordering that is lost.
  const bool at_once = kind == Kind::async && !capture_ && !one_in(3);
  const Lane& user = at_once ? pick_follower(lane) : lane;
  run_on(user, [&] {
    if (kind == Kind::async && !at_once) record_use(block, lane);
    if (at_once || (kind != Kind::physical && !one_in(4))) touch_on(block, user);
    admit(block);
  });
  return true;
}

bool Program::request(Block& block, const Lane& lane) {
  const std::size_t bytes = block.contents->bytes;
  auto** start = reinterpret_cast<void**>(&block.contents->start);
  auto* address = reinterpret_cast<CUdeviceptr*>(start);
  const bool by_driver = one_in(3);
  switch (block.kind) {
    case Kind::device:
      if (std::size_t pitch = 0; bytes % 4096 == 0 && one_in(4)) {
        return CALL(cudaMallocPitch(start, &pitch, 4000, bytes / 4096)) && pitch == 4096;
      }
      return by_driver ? CALL(cuMemAlloc(address, bytes)) : CALL(cudaMalloc(start, bytes));
    case Kind::async:
      return by_driver ? CALL(cuMemAllocAsync(address, bytes, lane.stream))
                       : CALL(cudaMallocAsync(start, bytes, lane.stream));
    case Kind::pinned:
      return by_driver ? CALL(cuMemHostAlloc(start, bytes, CU_MEMHOSTALLOC_PORTABLE))
                       : CALL(cudaMallocHost(start, bytes));
    case Kind::managed:
      return CALL(cudaMallocManaged(start, bytes, cudaMemAttachGlobal));
    case Kind::physical:
      CUmemAllocationProp properties{};
      properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
      properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device_of(lane.place)};
      return CALL(cuMemCreate(&block.physical, bytes, &properties, 0));
  }
  return false;
}

void Program::admit(const Block& block) {
  const CUdeviceptr start = address_of(block.contents->start);
  expect(start % 512 == 0, "a block is misaligned");
  for (const Block& other : blocks_) {
    const CUdeviceptr other_start = address_of(other.contents->start);
    if (start == 0 || other_start == 0) continue;
    expect(start >= other_start + other.contents->bytes ||
               other_start >= start + block.contents->bytes,
           "two live blocks overlap");
  }
  blocks_.push_back(block);
}

void Program::free_any() {
  if (!blocks_.empty()) free_block(below(blocks_.size()));
}

// Counts on the free's own wait wherever the driver promises one.
bool Program::free_at_once(Block& block) {
  if (block.kind == Kind::physical) return CALL(cuMemRelease(block.physical));
  const bool by_peer = block.kind == Kind::device && root_of(block.last_place) != block.owner;
  const bool waits =
      block.kind != Kind::async && (root_of(block.last_place) == block.owner || by_peer);
  if (!waits && !await_last_use(block)) return false;
  void* start = block.contents->start;
  const bool by_driver = one_in(3);
  const auto release = [&] {
    if (block.kind == Kind::pinned)
      return by_driver ? CALL(cuMemFreeHost(start)) : CALL(cudaFreeHost(start));
    return by_driver ? CALL(cuMemFree(address_of(start))) : CALL(cudaFree(start));
  };
  if (!release()) return false;
  if (manner_.alone && one_in(8)) expect(!release(), "a second free succeeded");
  return true;
}

void Program::free_block(std::size_t index) {
  Block& block = blocks_[index];
  note("free block", block.contents->block);
  if (block.kind != Kind::physical && !one_in(3)) {
    const Lane& lane = pick_lane_for(block);
    run_on(lane, [&] { touch_on(block, lane); });
  }
  bool gone = false;
  if (block.kind == Kind::async ? !one_in(6) : block.kind == Kind::device && one_in(6)) {
    gone =
        free_on(block, block.kind == Kind::async ? pick_lane_for(block) : pick_lane(block.owner));
  } else {
    run_on(pick_thread(), one_in(4) ? pick_place() : block.owner,
           [&] { gone = free_at_once(block) || freed_by_first_try(); });
  }
  if (gone) forget(index);
}

bool Program::free_on(const Block& block, const Lane& lane) {
  bool gone = false;
  run_on(lane, [&] {
    if (!follow_last_use(block, lane)) return;
    void* start = block.contents->start;
    gone = one_in(3) ? CALL(cuMemFreeAsync(address_of(start), lane.stream))
                     : CALL(cudaFreeAsync(start, lane.stream));
    gone = gone || freed_by_first_try();
    if (gone && manner_.alone && one_in(8)) CALL(cudaFreeAsync(start, lane.stream));
  });
  if (gone) unsettled_bytes_[device_of(block.owner)] += footprint(block.contents->bytes);
  return gone;
}

void Program::forget(std::size_t index) {
  if (blocks_[index].last_use != nullptr) CALL(cuEventDestroy(blocks_[index].last_use));
  blocks_.erase(blocks_.begin() + static_cast<std::ptrdiff_t>(index));
}

}  // namespace cudapool::differential
