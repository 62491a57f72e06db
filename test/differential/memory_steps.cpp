// Steps that allocate, free and ask about memory, rightly and wrongly.
#include <algorithm>

#include "test/differential/program.hpp"

namespace cudapool::differential {
namespace {

constexpr std::size_t page = 2 << 20;
constexpr std::size_t most_blocks = 48;

std::size_t whole_pages(std::size_t bytes) { return (bytes + page - 1) / page * page; }

// At least what the driver needs for it.
std::size_t footprint(std::size_t bytes) {
  return bytes <= page / 2 ? 2 * bytes : whole_pages(bytes);
}

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace

// The program stays within 95% of a card, where every request must succeed.
std::size_t Program::room_on(int device) const {
  std::size_t taken = unsettled_bytes_[device];
  for (const Block& block : blocks_) {
    if (block.kind == Kind::pinned || block.kind == Kind::managed) continue;
    if (device_of(block.owner) == device) taken += footprint(block.contents->bytes);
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
  settle();
  const Place place = pick_place();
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
  const Lane& lane = pick_lane(place);
  Block block = make_block(kind, place, bytes);
  run_on(lane, [&] {
    if (!request(block, lane)) {
      return expect(capture_ || manner_.patient, "an allocation that fits was refused");
    }
    if (kind == Kind::async) record_use(block, lane);
    if (kind != Kind::physical && !one_in(4)) touch_on(block, lane);
    admit(block);
  });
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
  // A free that met an injected failure may have taken the block all the same.
  const auto taken_anyway = [&] { return manner_.patient && last_code_ == cudaErrorInvalidValue; };
  if (block.kind == Kind::async ? !one_in(6) : block.kind == Kind::device && one_in(6)) {
    const Lane& lane = block.kind == Kind::async ? pick_lane_for(block) : pick_lane(block.owner);
    run_on(lane, [&] {
      if (!follow_last_use(block, lane)) return;
      void* start = block.contents->start;
      gone = one_in(3) ? CALL(cuMemFreeAsync(address_of(start), lane.stream))
                       : CALL(cudaFreeAsync(start, lane.stream));
      gone = gone || taken_anyway();
      if (gone && manner_.alone && one_in(8)) CALL(cudaFreeAsync(start, lane.stream));
    });
    if (gone) unsettled_bytes_[device_of(block.owner)] += footprint(block.contents->bytes);
  } else {
    run_on(pick_thread(), one_in(4) ? pick_place() : block.owner,
           [&] { gone = free_at_once(block) || taken_anyway(); });
  }
  if (!gone) return;
  if (block.last_use != nullptr) CALL(cuEventDestroy(block.last_use));
  blocks_.erase(blocks_.begin() + static_cast<std::ptrdiff_t>(index));
}

void Program::misuse() {
  const Block* block = pick_block();
  const Lane& lane = pick_lane(pick_place());
  run_on(lane, [&] {
    void* result = &result;
    std::size_t pitch = 0;
    char* start = block != nullptr ? block->contents->start : nullptr;
    const bool pinned = block != nullptr && block->kind == Kind::pinned;
    char* interior = start != nullptr ? start + 8 : nullptr;
    const std::size_t too_large = one_in(2) ? SIZE_MAX - below(1024) : 64 * card_bytes_;
    const std::vector<std::function<void()>> slips{
        [&] { CALL(cudaMalloc(nullptr, 1024)); },
        [&] { CALL(cudaMallocAsync(nullptr, 1024, lane.stream)); },
        [&] { CALL(cudaMalloc(&result, 0)); },
        [&] { CALL(cuMemAlloc(reinterpret_cast<CUdeviceptr*>(&result), 0)); },
        [&] { CALL(cudaMallocAsync(&result, 0, lane.stream)); },
        [&] { CALL(cudaMallocHost(&result, 0)); },
        [&] { CALL(cudaMalloc(&result, too_large)); },
        [&] { CALL(cudaMallocAsync(&result, too_large, lane.stream)); },
        [&] { CALL(cudaMallocHost(&result, SIZE_MAX)); },
        [&] { CALL(cudaMallocPitch(&result, &pitch, too_large, too_large)); },
        [&] { CALL(cudaHostAlloc(&result, 1024, 0x1000)); },
        [&] { CALL(cudaFree(nullptr)); },
        [&] { CALL(cudaFree(&pitch)); },
        [&] { CALL(cudaFree(interior)); },
        [&] { CALL(cudaFreeHost(interior)); },
        [&] { CALL(cudaFreeAsync(interior, lane.stream)); },
        [&] { pinned ? CALL(cudaFree(start)) : CALL(cudaFreeHost(start)); },
        [&] { CALL(cudaFreeAsync(pinned ? start : nullptr, lane.stream)); },
    };
    slips[below(slips.size())]();
    note("result is null", result == nullptr ? 1 : 0);
  });
}

void Program::ask_about_pointer() {
  const Block* block = pick_block();
  if (block == nullptr) return;
  run_on(pick_thread(), block->owner, [&] {
    const char* inside = block->contents->start + below(block->contents->bytes);
    CUdeviceptr base = 0;
    std::size_t bytes = 0;
    if (CALL(cuMemGetAddressRange(&base, &bytes, address_of(inside)))) {
      note("offset in range", address_of(inside) - base);
      note("range", bytes);
    }
    cudaPointerAttributes attributes{};
    CALL(cudaPointerGetAttributes(&attributes, inside));
    note("type", attributes.type);
    note("device", attributes.device);
  });
}

void Program::trim_pool() {
  const Place place = pick_place();
  run_on(pick_thread(), place, [&] {
    cudaMemPool_t pool = nullptr;
    if (CALL(cudaDeviceGetDefaultMemPool(&pool, device_of(place))))
      CALL(cudaMemPoolTrimTo(pool, 0));
  });
}

}  // namespace cudapool::differential
