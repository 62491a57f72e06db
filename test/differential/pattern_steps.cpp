// Steps of several calls, in orders that chance alone would seldom arrange.
#include "test/differential/program.hpp"

namespace cudapool::differential {

// A block is freed before a stream has used it, and the stream that frees it perhaps ends. Another
// stream then asks for that size again and again, and overtakes it.
void Program::race_for_block() {
  constexpr int rivals = 3;
  const Place place = pick_place();
  const std::size_t bytes = page + page * below(16) + 4096 * below(512);
  if ((rivals + 1) * footprint(bytes) > room_on(device_of(place))) return;
  Lane& slow = pick_lane(place);
  if (!allocate_on(Kind::async, slow, bytes)) return;
  run_on(slow, [&] { touch_on(blocks_.back(), slow); });
  Lane& freeing = pick_follower(slow);
  if (!free_on(blocks_.back(), freeing)) return;
  forget(blocks_.size() - 1);
  if (one_in(3)) freeing.thread > 0 ? renew(freeing.thread) : renew(freeing);

  const Lane& fast = one_in(2) ? freeing : pick_lane(place);
  const std::size_t before = blocks_.size();
  for (int i = 0; i < rivals && allocate_on(Kind::async, fast, bytes); ++i) {
    run_on(0, place, [&] { await_last_use(blocks_.back()); });
  }
  run_on(0, place, [&] { CALL(cudaDeviceSynchronize()); });
  for (std::size_t index = blocks_.size(); index-- > before;) free_block(index);
}

// Each round has a temporary, which it may export, and keeps a small result. The card must then
// still hold all that is left of it.
void Program::run_a_loop() {
  if (capture_) return;
  const Lane& lane = pick_lane(pick_place());
  const std::size_t rounds = manner_.patient ? 2 : below(400);
  const std::size_t temporary_bytes = (page >> below(4)) - 512 * below(256);
  const std::size_t result_bytes = 16 + below(64 << 10);
  const bool exports = one_in(2) && may_export();
  const std::size_t needed = footprint(temporary_bytes) + rounds * footprint(result_bytes);
  if (needed > room_on(device_of(lane.place))) return;

  const std::size_t before = blocks_.size();
  run_on(lane, [&] {
    for (std::size_t round = 0; round < rounds; ++round) {
      void* temporary = nullptr;
      cudaIpcMemHandle_t handle{};
      if (!CALL(cudaMalloc(&temporary, temporary_bytes))) return;
      if (exports) CALL(cudaIpcGetMemHandle(&handle, temporary));
      Block result = make_block(Kind::device, lane.place, result_bytes);
      if (request(result, lane)) blocks_.push_back(result);
      CALL(cudaFree(temporary));
    }
  });
  const std::size_t after = blocks_.size();
  fill_card_from(lane.place);
  run_on(lane, [&] {
    for (std::size_t index = after; index-- > before;) {
      if (CALL(cudaFree(blocks_[index].contents->start)) || freed_by_first_try()) forget(index);
    }
  });
}

}  // namespace cudapool::differential
