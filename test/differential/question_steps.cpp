// Steps that leave the blocks as they are: misuse, questions, exports and trimming.
#include "test/differential/program.hpp"

namespace cudapool::differential {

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

void Program::export_block() {
  const Block* block = pick_block();
  if (block == nullptr || !may_export()) return;
  run_on(pick_thread(), block->owner, [&] {
    cudaIpcMemHandle_t handle{};
    CALL(cudaIpcGetMemHandle(&handle, block->contents->start));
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
