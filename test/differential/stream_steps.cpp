// Steps that use blocks on streams, wait, and capture. An event orders each use after the last,
// but only where CUDA's implicit ordering does not: an event would hide a pool that loses that.
#include "test/differential/program.hpp"

namespace cudapool::differential {

Program::Block* Program::pick_block() {
  if (blocks_.empty()) return nullptr;
  Block& block = blocks_[below(blocks_.size())];
  return block.kind == Kind::physical ? nullptr : &block;
}

Program::Lane& Program::pick_lane_for(const Block& block) {
  const Place place = pick_place();
  const bool by_peer = peer_enabled_ && block.kind == Kind::device && place == first_primary &&
                       block.owner == second_primary;
  const bool visible = block.kind == Kind::pinned || root_of(place) == block.owner || by_peer ||
                       (block.kind == Kind::async && device_of(place) == device_of(block.owner));
  return pick_lane(visible ? place : block.owner);
}

// A stream whose next work follows what is in `lane` now, with no event. It may be the same one.
Program::Lane& Program::pick_follower(const Lane& lane) {
  for (;;) {
    Lane& other = pick_lane(lane.place);
    if (other.serial == lane.serial || are_ordered(lane.role, other.role)) return other;
  }
}

bool Program::follow_last_use(const Block& block, const Lane& lane) {
  if (block.last_use == nullptr || block.last_lane == lane.serial) return true;
  if (block.last_place == lane.place && are_ordered(block.last_role, lane.role)) return true;
  return CALL(cuStreamWaitEvent(lane.stream, block.last_use, 0));
}

void Program::record_use(Block& block, const Lane& lane) {
  if (block.last_use != nullptr) CALL(cuEventDestroy(block.last_use));
  const bool recorded = CALL(cuEventCreate(&block.last_use, CU_EVENT_DISABLE_TIMING)) &&
                        CALL(cuEventRecord(block.last_use, lane.stream));
  expect(recorded, "an event could not be recorded");
  block.last_lane = lane.serial;
  block.last_place = lane.place;
  block.last_role = lane.role;
}

bool Program::await_last_use(Block& block) {
  if (block.last_use == nullptr) return true;
  if (!CALL(cuEventSynchronize(block.last_use))) return false;
  CALL(cuEventDestroy(block.last_use));
  block.last_use = nullptr;
  return true;
}

void Program::touch_on(Block& block, const Lane& lane) {
  note("touch block", block.contents->block);
  if (follow_last_use(block, lane) &&
      CALL(cuLaunchHostFunc(lane.stream, Contents::touch, block.contents))) {
    record_use(block, lane);
  }
}

void Program::touch() {
  Block* block = pick_block();
  if (block == nullptr) return;
  const Lane& lane = pick_lane_for(*block);
  run_on(lane, [&] { touch_on(*block, lane); });
}

void Program::read_back() {
  Block* block = pick_block();
  if (block == nullptr) return;
  const Lane& lane = pick_lane_for(*block);
  run_on(lane, [&] {
    std::uint64_t stamp = 0;
    const char* start = block->contents->start;
    touch_on(*block, lane);
    // A copy to pageable memory returns only when it is done.
    if (CALL(cudaMemcpyAsync(&stamp, start, sizeof stamp, cudaMemcpyDefault, lane.stream))) {
      note("stamp", stamp);
    }
  });
}

void Program::synchronize() {
  const Lane& lane = pick_lane(pick_place());
  run_on(lane, [&] {
    one_in(5) ? CALL(cudaDeviceSynchronize()) : CALL(cudaStreamSynchronize(lane.stream));
  });
}

void Program::settle() {
  for (const Place place : {own_context, first_primary, second_primary}) {
    run_on(0, place, [&] { CALL(cuCtxSynchronize()); });
  }
  for (const int device : {0, 1}) CALL(cuDeviceGraphMemTrim(device));
  unsettled_bytes_ = {};
}

void Program::replace_stream() { renew(pick_lane(pick_place())); }

// Its work goes on, and the driver gives the new stream the old one's handle.
void Program::renew(Lane& lane) {
  if (lane.stream == cudaStreamLegacy || lane.stream == cudaStreamPerThread) return;
  run_on(lane, [&] {
    if (CALL(cudaStreamDestroy(lane.stream))) create_stream(lane);
  });
}

void Program::replace_thread() { renew(1 + static_cast<int>(below(threads - 1))); }

void Program::renew(int thread) {
  if (capture_ && capture_->thread == thread) return;
  note("thread", thread);
  workers_[thread] = nullptr;
  workers_[thread] = std::make_unique<Worker>();
  for (auto& lanes : lanes_) {
    for (Lane& lane : lanes) {
      if (lane.thread == thread) lane.serial = ++serial_;
    }
  }
}

// Other steps go on between those of a capture, and many of them invalidate it.
void Program::capture() {
  if (!capture_) {
    Lane& lane = pick_lane(pick_place());
    const int thread = lane.thread < 0 ? pick_thread() : lane.thread;
    const auto mode = static_cast<cudaStreamCaptureMode>(below(3));
    note("stream", lane.serial);
    note("mode", mode);
    return run_on(thread, lane.place, [&] {
      if (CALL(cudaStreamBeginCapture(lane.stream, mode))) capture_ = Capture{&lane, thread};
    });
  }
  if (one_in(3)) return end_capture();
  const Lane& lane = *capture_->lane;
  run_on(capture_->thread, lane.place, [&] {
    const Block block = make_block(Kind::async, lane.place, 4096);
    auto** start = reinterpret_cast<void**>(&block.contents->start);
    if (!CALL(cudaMallocAsync(start, block.contents->bytes, lane.stream))) return;
    CALL(cuLaunchHostFunc(lane.stream, Contents::touch, block.contents));
    if (one_in(4) || !CALL(cudaFreeAsync(*start, lane.stream))) capture_->unfreed.push_back(block);
  });
}

void Program::end_capture() {
  const Lane& lane = *capture_->lane;
  run_on(capture_->thread, lane.place, [&] {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    if (!CALL(cudaStreamEndCapture(lane.stream, &graph))) return;
    if (CALL(cudaGraphInstantiate(&executable, graph, 0)) &&
        CALL(cudaGraphLaunch(executable, lane.stream))) {
      for (Block& block : capture_->unfreed) {
        record_use(block, lane);
        admit(block);
      }
    }
    CALL(cudaGraphExecDestroy(executable));
    CALL(cudaGraphDestroy(graph));
  });
  capture_.reset();
}

}  // namespace cudapool::differential
