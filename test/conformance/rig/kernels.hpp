// The few kernels that the suite needs, as PTX, so that it builds without nvcc.
#pragma once

#include "test/conformance/rig/gpu.hpp"

namespace conformance {

// `fault` writes to an unmapped address. `big_stack` has a 32 KiB frame, for which the driver takes
// card memory at its first launch.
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
)";

inline CUfunction load_kernel(const char* name) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  MUST(cuModuleLoadData(&module, kernels_ptx));
  MUST(cuModuleGetFunction(&kernel, module, name));
  return kernel;
}

inline CUresult launch(CUfunction kernel) {
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
}

}  // namespace conformance
