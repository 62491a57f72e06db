// The few kernels that the suite needs, as PTX, so that it builds without nvcc.
#pragma once

#include "test/conformance/rig/gpu.hpp"

namespace conformance {

// `fault` writes to an unmapped address. `big_stack` has a 32 KiB frame, for which the driver takes
// card memory at its first launch. `await_round` spins until a word reaches a round that
// `begin_round` writes there, as kernels of a collective wait for each other. `peek` copies an
// int, with no check of either address. `occupy` spins until a word is set.
constexpr const char* kernels_ptx = R"(
.version 7.0
.target sm_50
.address_size 64

.visible .entry fault() {
  .reg .b32 %word;
  .reg .b64 %nowhere;
  mov.u32 %word, 1;
  mov.u64 %nowhere, 8;
  st.volatile.global.u32 [%nowhere], %word;
  ret;
}

.visible .entry big_stack() {
  .local .align 4 .b8 frame[32768];
  .reg .pred %never;
  .reg .b32 %thread, %word;
  .reg .b64 %base, %slot;
  mov.u32 %thread, %tid.x;
  mov.u64 %base, frame;
  mad.wide.u32 %slot, %thread, 4, %base;
  st.local.u32 [%slot], %thread;
  ld.local.u32 %word, [%base];
  setp.ne.u32 %never, %word, 0;
  @%never trap;
  ret;
}

.visible .entry await_round(.param .u64 word, .param .u32 round) {
  .reg .pred %early;
  .reg .b32 %seen, %round;
  .reg .b64 %word;
  ld.param.u64 %word, [word];
  ld.param.u32 %round, [round];
again:
  ld.volatile.global.u32 %seen, [%word];
  setp.lt.u32 %early, %seen, %round;
  @%early bra again;
  ret;
}

.visible .entry begin_round(.param .u64 word, .param .u32 round) {
  .reg .b32 %round;
  .reg .b64 %word;
  ld.param.u64 %word, [word];
  ld.param.u32 %round, [round];
  st.volatile.global.u32 [%word], %round;
  ret;
}

.visible .entry peek(.param .u64 to, .param .u64 from) {
  .reg .b32 %word;
  .reg .b64 %to, %from;
  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];
  ld.global.u32 %word, [%from];
  st.global.u32 [%to], %word;
  ret;
}

.visible .entry occupy(.param .u64 word) {
  .reg .pred %unset;
  .reg .b32 %seen, %thread;
  .reg .b64 %word;
  ld.param.u64 %word, [word];
  mov.u32 %thread, %tid.x;
  setp.ne.u32 %unset, %thread, 0;
  @%unset bra done;
again:
  ld.volatile.global.u32 %seen, [%word];
  setp.eq.u32 %unset, %seen, 0;
  @%unset bra again;
done:
  bar.sync 0;
  ret;
}
)";

inline CUfunction load_kernel(const char* name) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  MUST(cuModuleLoadData(&module, kernels_ptx));
  MUST(cuModuleGetFunction(&kernel, module, name));
  return kernel;
}

inline CUresult launch(CUfunction kernel, CUstream stream = nullptr, void** arguments = nullptr) {
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
}

}  // namespace conformance
