// The forms that a program built with --default-stream per-thread calls.
#include "test/sim/per_thread_form.hpp"
#include "test/sim/runtime/door.hpp"
#include "test/sim/runtime/kernels.hpp"

#define FORM(symbol, suffix, arity)                                                         \
  SIM_PER_THREAD_FORM(cudapool::sim::runtime::this_thread.entering_per_thread_form, symbol, \
                      suffix, arity)

FORM(cudaMemcpy, ptds, 4)
FORM(cudaMemcpy2D, ptds, 7)
FORM(cudaMemset, ptds, 3)
FORM(cudaMemset2D, ptds, 5)
FORM(cudaMemset3D, ptds, 3)
FORM(cudaMemcpyAsync, ptsz, 5)
FORM(cudaMemcpy2DAsync, ptsz, 8)
FORM(cudaMemsetAsync, ptsz, 4)
FORM(cudaMemset2DAsync, ptsz, 6)
FORM(cudaMallocAsync, ptsz, 3)
FORM(cudaMallocFromPoolAsync, ptsz, 4)
FORM(cudaFreeAsync, ptsz, 2)
FORM(cudaMemPrefetchAsync, ptsz, 5)
FORM(cudaStreamGetId, ptsz, 2)
FORM(cudaStreamGetDevice, ptsz, 2)
FORM(cudaStreamGetFlags, ptsz, 2)
FORM(cudaStreamGetPriority, ptsz, 2)
FORM(cudaStreamQuery, ptsz, 1)
FORM(cudaStreamSynchronize, ptsz, 1)
FORM(cudaStreamWaitEvent, ptsz, 3)
FORM(cudaStreamAddCallback, ptsz, 4)
FORM(cudaLaunchHostFunc, ptsz, 3)
FORM(cudaEventRecord, ptsz, 2)
FORM(cudaEventRecordWithFlags, ptsz, 3)
FORM(cudaStreamBeginCapture, ptsz, 2)
FORM(cudaStreamBeginCaptureToGraph, ptsz, 6)
FORM(cudaStreamEndCapture, ptsz, 2)
FORM(cudaStreamIsCapturing, ptsz, 2)
FORM(cudaStreamGetCaptureInfo, ptsz, 7)
FORM(cudaGraphUpload, ptsz, 2)
FORM(cudaGraphLaunch, ptsz, 2)
FORM(cudaGetDriverEntryPointByVersion, ptsz, 5)
FORM(cudaLaunchKernel, ptsz, 6)
FORM(__cudaLaunchKernel, ptsz, 6)
