// Steps that start and end contexts.
#include "test/differential/program.hpp"

// The form that every driver has. The header declares only the newest.
extern "C" CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device);

namespace cudapool::differential {

void Program::open(Place place) {
  CUcontext& context = contexts_[place];
  if (place == own_context) {
    CALL(cuCtxCreate_v2(&context, 0, 0));
  } else if (place != green_context) {
    CALL(cudaSetDevice(device_of(place)));
    CALL(cuCtxGetCurrent(&context));
  } else {
    int version = 0;
    if (!CALL(cuDriverGetVersion(&version)) || version < 12040) return;
    CUdevResource all{};
    CUdevResourceDesc description = nullptr;
    const bool made =
        CALL(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM)) &&
        CALL(cuDevResourceGenerateDesc(&description, &all, 1)) &&
        CALL(cuGreenCtxCreate(&green_, description, 0, CU_GREEN_CTX_DEFAULT_STREAM)) &&
        CALL(cuCtxFromGreenCtx(&context, green_));
    expect(made, "no green context could be made");
  }
  auto& lanes = lanes_[place];
  lanes = {{place, -1, cudaStreamLegacy, ++serial_},
           {place, 0, cudaStreamPerThread, ++serial_},
           {place, 1, cudaStreamPerThread, ++serial_}};
  run_on(0, place, [&] {
    for (int i = 0; i < 2; ++i) create_stream(lanes.emplace_back(Lane{place, -1, nullptr, 0}));
  });
}

void Program::create_stream(Lane& lane) {
  const unsigned flags = one_in(3) ? cudaStreamDefault : cudaStreamNonBlocking;
  lane.serial = ++serial_;
  note("new stream", lane.serial);
  note("flags", flags);
  expect(CALL(cudaStreamCreateWithFlags(&lane.stream, flags)), "no stream could be made");
}

// The context's blocks go with it, unfreed. Async blocks belong to the device and live on.
void Program::replace_context() {
  if (capture_) return;
  const Place place = one_in(2) ? own_context : second_primary;
  const auto doomed = [&](const Block& block) {
    return block.owner == place && block.kind != Kind::async && block.kind != Kind::physical;
  };
  run_on(0, place, [&] {
    for (Block& block : blocks_) {
      if (doomed(block) || block.last_place == place) await_last_use(block);
    }
    place == own_context ? CALL(cuCtxDestroy(contexts_[place])) : CALL(cudaDeviceReset());
  });
  if (place == second_primary) peer_enabled_ = false;
  open(place);
  for (const Block& block : blocks_) {
    if (!doomed(block) || block.kind != Kind::device) continue;
    expect(!CALL(cudaFree(block.contents->start)), "a block outlived its context");
  }
  std::erase_if(blocks_, doomed);
}

void Program::enable_peer() {
  run_on(pick_thread(), first_primary, [&] {
    if (CALL(cudaDeviceEnablePeerAccess(1, 0))) peer_enabled_ = true;
  });
}

void Program::close_contexts() {
  CALL(cuCtxSetCurrent(contexts_[first_primary]));
  if (green_ != nullptr) CALL(cuGreenCtxDestroy(green_));
  CALL(cuCtxDestroy(contexts_[own_context]));
}

}  // namespace cudapool::differential
