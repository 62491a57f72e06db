// Contexts other than the primary one.
#pragma once

#include "test/conformance/rig/gpu.hpp"

// The one form that every driver has. The header of CUDA 13 no longer declares it.
extern "C" CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device);

namespace conformance {

inline CUcontext current_context() {
  CUcontext context = nullptr;
  MUST(cuCtxGetCurrent(&context));
  return context;
}

// A second context on GPU 0. It is not left current.
class OwnContext {
 public:
  OwnContext() {
    MUST(cuCtxCreate_v2(&context_, 0, 0));
    MUST(cuCtxPopCurrent(nullptr));
  }
  ~OwnContext() { SUCCEEDS(cuCtxDestroy(context_)); }
  OwnContext(const OwnContext&) = delete;
  OwnContext& operator=(const OwnContext&) = delete;

  operator CUcontext() const { return context_; }

 private:
  CUcontext context_ = nullptr;
};

class Current {
 public:
  explicit Current(CUcontext context) { MUST(cuCtxPushCurrent(context)); }
  ~Current() { cuCtxPopCurrent(nullptr); }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
};

}  // namespace conformance
