// Changes to the calling thread's state in the driver that last for one scope.
#pragma once

#include "shim/driver/driver.hpp"

namespace cudapool {

inline CUcontext current_handle() noexcept {
  CUcontext handle = nullptr;
  return driver().cuCtxGetCurrent(&handle) == CUDA_SUCCESS ? handle : nullptr;
}

// Fails where the driver takes no calls from this thread, as in a host function.
inline CUresult verdict_on_thread() noexcept {
  CUcontext ignored = nullptr;
  return driver().cuCtxGetCurrent(&ignored);
}

class InContext {
 public:
  explicit InContext(CUcontext context) noexcept {
    if (context == nullptr) {
      result_ = CUDA_ERROR_INVALID_CONTEXT;
    } else if (context != current_handle()) {
      result_ = driver().cuCtxPushCurrent_v2(context);
      pushed_ = result_ == CUDA_SUCCESS;
    }
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    CUcontext popped = nullptr;
    if (pushed_) driver().cuCtxPopCurrent_v2(&popped);
  }

  explicit operator bool() const { return result_ == CUDA_SUCCESS; }
  [[nodiscard]] CUresult result() const { return result_; }

 private:
  CUresult result_ = CUDA_SUCCESS;
  bool pushed_ = false;
};

// The library's own calls must not count against a capture, which may begin at any moment.
class RelaxedCapture {
 public:
  RelaxedCapture() noexcept
      : changed_{driver().cuThreadExchangeStreamCaptureMode(&mode_) == CUDA_SUCCESS} {}
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() {
    if (changed_) driver().cuThreadExchangeStreamCaptureMode(&mode_);
  }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool changed_;
};

inline CUresult synchronize(CUcontext context) noexcept {
  if (driver().cuCtxSynchronize_v2 && context != nullptr)
    return driver().cuCtxSynchronize_v2(context);
  const InContext scope{context};
  return scope ? driver().cuCtxSynchronize() : scope.result();
}

}  // namespace cudapool
