// Steps that start and end contexts.
#include "test/differential/program.hpp"

// The form that every driver has. The header declares only the newest.
extern "C" CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device);

namespace cudapool::differential {

// False if the driver is too old for one.
bool Program::make_green(CUgreenCtx& green, int device) {
  int version = 0;
  if (!CALL(cuDriverGetVersion(&version)) || version < 12040) return false;
  CUdevResource all{};
  CUdevResourceDesc description = nullptr;
  const bool made =
      CALL(cuDeviceGetDevResource(device, &all, CU_DEV_RESOURCE_TYPE_SM)) &&
      CALL(cuDevResourceGenerateDesc(&description, &all, 1)) &&
      CALL(cuGreenCtxCreate(&green, description, device, CU_GREEN_CTX_DEFAULT_STREAM));
  expect(made, "no green context could be made");
  return made;
}

void Program::open(Place place) {
  CUcontext& context = contexts_[place];
  if (place == own_context) {
    CALL(cuCtxCreate_v2(&context, 0, 0));
  } else if (place != green_context) {
    CALL(cudaSetDevice(device_of(place)));
    CALL(cuCtxGetCurrent(&context));
  } else {
    if (!make_green(green_, 0)) return;
    expect(CALL(cuCtxFromGreenCtx(&context, green_)), "a green context has no handle");
  }
  // Nothing is promised of the default streams of a green context.
  const bool ordered = place != green_context;
  const Role per_thread = ordered ? Role::blocking : Role::non_blocking;
  auto& lanes = lanes_[place];
  lanes = {{place, -1, cudaStreamLegacy, ++serial_, ordered ? Role::legacy : Role::non_blocking},
           {place, 0, cudaStreamPerThread, ++serial_, per_thread},
           {place, 1, cudaStreamPerThread, ++serial_, per_thread}};
  run_on(0, place, [&] {
    for (int i = 0; i < 2; ++i) create_stream(lanes.emplace_back(Lane{place, -1, nullptr, 0}));
  });
}

void Program::create_stream(Lane& lane) {
  const unsigned flags = one_in(2) ? cudaStreamDefault : cudaStreamNonBlocking;
  const bool blocks = flags == cudaStreamDefault && lane.place != green_context;
  lane.role = blocks ? Role::blocking : Role::non_blocking;
  lane.serial = ++serial_;
  note("new stream", lane.serial);
  note("flags", flags);
  expect(CALL(cudaStreamCreateWithFlags(&lane.stream, flags)), "no stream could be made");
}

// By a reset, or by letting go of all that holds it, in any order.
void Program::end_second_primary() {
  if (one_in(3)) {
    CALL(cudaDeviceReset());
    return;
  }
  CUgreenCtx green = nullptr;
  std::vector<std::function<void()>> releases{[&] { CALL(cuDevicePrimaryCtxRelease(1)); }};
  if (!one_in(4) && make_green(green, 1)) {
    releases.emplace_back([&] { CALL(cuGreenCtxDestroy(green)); });
  }
  std::swap(releases.front(), releases[below(releases.size())]);
  for (const auto& release : releases) release();
  // The runtime counts on its own hold.
  CALL(cuDevicePrimaryCtxRetain(&contexts_[second_primary], 1));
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
    if (place == second_primary) return end_second_primary();
    CALL(cuCtxDestroy(contexts_[place]));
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
