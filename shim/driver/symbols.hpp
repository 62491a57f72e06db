// The one table of driver calls. The real entry points, the exports and the lookups come from it.
#pragma once

// HOOK(symbol, handler) is exported and handed out in place of the driver's own.
// RETRY(symbol) is a hook for a call that needs device memory: it makes room and tries again.
// CALL(symbol) is only called.
// clang-format off
#define CUDAPOOL_DRIVER_SYMBOLS(HOOK, RETRY, CALL)                                                 \
  HOOK(cuGetProcAddress, get_proc_address)                                                         \
  HOOK(cuGetProcAddress_v2, get_proc_address_v2)                                                   \
  HOOK(cuMemAlloc_v2, mem_alloc)                                                                   \
  HOOK(cuMemAllocPitch_v2, mem_alloc_pitch)                                                        \
  HOOK(cuMemAllocManaged, mem_alloc_managed)                                                       \
  HOOK(cuMemFree_v2, mem_free)                                                                     \
  HOOK(cuMemAllocHost_v2, mem_alloc_host)                                                          \
  HOOK(cuMemHostAlloc, mem_host_alloc)                                                             \
  HOOK(cuMemFreeHost, mem_free_host)                                                               \
  HOOK(cuMemAllocAsync, mem_alloc_async<legacy>)                                                   \
  HOOK(cuMemAllocAsync_ptsz, mem_alloc_async<per_thread>)                                          \
  HOOK(cuMemAllocFromPoolAsync, mem_alloc_from_pool<legacy>)                                       \
  HOOK(cuMemAllocFromPoolAsync_ptsz, mem_alloc_from_pool<per_thread>)                              \
  HOOK(cuMemFreeAsync, mem_free_async<legacy>)                                                     \
  HOOK(cuMemFreeAsync_ptsz, mem_free_async<per_thread>)                                            \
  HOOK(cuMemPoolGetAttribute, mem_pool_get_attribute)                                              \
  HOOK(cuMemPoolSetAttribute, mem_pool_set_attribute)                                              \
  HOOK(cuMemPoolTrimTo, mem_pool_trim_to)                                                          \
  HOOK(cuMemPoolDestroy, changing_pool<&Driver::cuMemPoolDestroy>)                                 \
  HOOK(cuDeviceSetMemPool, changing_pool<&Driver::cuDeviceSetMemPool>)                             \
  HOOK(cuMemSetMemPool, changing_pool<&Driver::cuMemSetMemPool>)                                   \
  HOOK(cuMemGetInfo_v2, mem_get_info)                                                              \
  HOOK(cuMemGetAddressRange_v2, mem_get_address_range)                                             \
  HOOK(cuPointerGetAttribute, pointer_get_attribute)                                               \
  HOOK(cuPointerGetAttributes, pointer_get_attributes)                                             \
  HOOK(cuPointerSetAttribute, pointer_set_attribute)                                               \
  HOOK(cuIpcGetMemHandle, ipc_get_mem_handle)                                                      \
  HOOK(cuStreamSynchronize, stream_synchronize<legacy>)                                            \
  HOOK(cuStreamSynchronize_ptsz, stream_synchronize<per_thread>)                                   \
  HOOK(cuStreamDestroy, stream_destroy<&Driver::cuStreamDestroy>)                                  \
  HOOK(cuStreamDestroy_v2, stream_destroy<&Driver::cuStreamDestroy_v2>)                            \
  HOOK(cuStreamBeginCapture, begin_capture<&Driver::cuStreamBeginCapture, legacy>)                 \
  HOOK(cuStreamBeginCapture_ptsz, begin_capture<&Driver::cuStreamBeginCapture_ptsz, per_thread>)   \
  HOOK(cuStreamBeginCapture_v2, begin_capture<&Driver::cuStreamBeginCapture_v2, legacy>)           \
  HOOK(cuStreamBeginCapture_v2_ptsz,                                                               \
       begin_capture<&Driver::cuStreamBeginCapture_v2_ptsz, per_thread>)                           \
  HOOK(cuStreamBeginCaptureToGraph, begin_capture<&Driver::cuStreamBeginCaptureToGraph, legacy>)   \
  HOOK(cuStreamBeginCaptureToGraph_ptsz,                                                           \
       begin_capture<&Driver::cuStreamBeginCaptureToGraph_ptsz, per_thread>)                       \
  HOOK(cuStreamEndCapture, end_capture<legacy>)                                                    \
  HOOK(cuStreamEndCapture_ptsz, end_capture<per_thread>)                                           \
  HOOK(cuCtxSynchronize, ctx_synchronize)                                                          \
  HOOK(cuCtxSynchronize_v2, ctx_synchronize_v2)                                                    \
  HOOK(cuCtxEnablePeerAccess, ctx_enable_peer_access)                                              \
  HOOK(cuCtxDisablePeerAccess, ctx_disable_peer_access)                                            \
  HOOK(cuCtxDestroy, ctx_destroy<&Driver::cuCtxDestroy>)                                           \
  HOOK(cuCtxDestroy_v2, ctx_destroy<&Driver::cuCtxDestroy_v2>)                                     \
  HOOK(cuCtxDetach, ctx_detach)                                                                    \
  HOOK(cuGreenCtxDestroy, green_ctx_destroy)                                                       \
  HOOK(cuDevicePrimaryCtxReset, primary_ctx_reset<&Driver::cuDevicePrimaryCtxReset>)               \
  HOOK(cuDevicePrimaryCtxReset_v2, primary_ctx_reset<&Driver::cuDevicePrimaryCtxReset_v2>)         \
  HOOK(cuDevicePrimaryCtxRelease, primary_ctx_release<&Driver::cuDevicePrimaryCtxRelease>)         \
  HOOK(cuDevicePrimaryCtxRelease_v2, primary_ctx_release<&Driver::cuDevicePrimaryCtxRelease_v2>)   \
  HOOK(cuEventSynchronize, watching<&Driver::cuEventSynchronize>)                                  \
  HOOK(cuEventQuery, watching<&Driver::cuEventQuery>)                                              \
  HOOK(cuStreamQuery, watching<&Driver::cuStreamQuery>)                                            \
  HOOK(cuStreamQuery_ptsz, watching<&Driver::cuStreamQuery_ptsz>)                                  \
  HOOK(cuMemcpy, watching<&Driver::cuMemcpy>)                                                      \
  HOOK(cuMemcpy_ptds, watching<&Driver::cuMemcpy_ptds>)                                            \
  HOOK(cuMemcpyDtoH_v2, watching<&Driver::cuMemcpyDtoH_v2>)                                        \
  HOOK(cuMemcpyDtoH_v2_ptds, watching<&Driver::cuMemcpyDtoH_v2_ptds>)                              \
  HOOK(cuMemcpyHtoD_v2, watching<&Driver::cuMemcpyHtoD_v2>)                                        \
  HOOK(cuMemcpyHtoD_v2_ptds, watching<&Driver::cuMemcpyHtoD_v2_ptds>)                              \
  HOOK(cuLaunchKernel, launching<&Driver::cuLaunchKernel>)                                         \
  HOOK(cuLaunchKernel_ptsz, launching<&Driver::cuLaunchKernel_ptsz>)                               \
  HOOK(cuLaunchKernelEx, launching<&Driver::cuLaunchKernelEx>)                                     \
  HOOK(cuLaunchKernelEx_ptsz, launching<&Driver::cuLaunchKernelEx_ptsz>)                           \
  HOOK(cuLaunchCooperativeKernel, launching<&Driver::cuLaunchCooperativeKernel>)                   \
  HOOK(cuLaunchCooperativeKernel_ptsz, launching<&Driver::cuLaunchCooperativeKernel_ptsz>)         \
  HOOK(cuGraphLaunch, launching<&Driver::cuGraphLaunch>)                                           \
  HOOK(cuGraphLaunch_ptsz, launching<&Driver::cuGraphLaunch_ptsz>)                                 \
  RETRY(cuArrayCreate_v2) RETRY(cuArray3DCreate_v2) RETRY(cuMipmappedArrayCreate)                  \
  RETRY(cuMemCreate) RETRY(cuCtxSetLimit) RETRY(cuDevicePrimaryCtxRetain)                          \
  RETRY(cuCtxCreate_v2) RETRY(cuCtxCreate_v3) RETRY(cuCtxCreate_v4) RETRY(cuGreenCtxCreate)        \
  RETRY(cuStreamCreate) RETRY(cuStreamCreateWithPriority)                                          \
  RETRY(cuModuleLoad) RETRY(cuModuleLoadData) RETRY(cuModuleLoadDataEx)                            \
  RETRY(cuModuleLoadFatBinary) RETRY(cuModuleGetFunction) RETRY(cuModuleGetGlobal_v2)              \
  RETRY(cuLibraryLoadData) RETRY(cuLibraryLoadFromFile) RETRY(cuLibraryGetModule)                  \
  RETRY(cuLibraryGetGlobal) RETRY(cuKernelGetFunction) RETRY(cuFuncLoad)                           \
  RETRY(cuGraphInstantiate_v2) RETRY(cuGraphInstantiateWithFlags)                                  \
  RETRY(cuGraphInstantiateWithParams) RETRY(cuGraphInstantiateWithParams_ptsz)                     \
  RETRY(cuGraphUpload) RETRY(cuGraphUpload_ptsz)                                                   \
  CALL(cuCtxGetCurrent) CALL(cuCtxGetDevice) CALL(cuCtxPushCurrent_v2)                             \
  CALL(cuCtxPopCurrent_v2) CALL(cuCtxRecordEvent) CALL(cuCtxWaitEvent)                             \
  CALL(cuCtxFromGreenCtx) CALL(cuDevicePrimaryCtxGetState)                                         \
  CALL(cuDeviceGetName) CALL(cuDeviceGetUuid) CALL(cuDeviceGetUuid_v2)                             \
  CALL(cuDeviceGetDefaultMemPool) CALL(cuDeviceGetMemPool)                                         \
  CALL(cuCtxGetId) CALL(cuStreamGetId) CALL(cuStreamGetCtx) CALL(cuStreamGetCtx_v2)                \
  CALL(cuStreamIsCapturing) CALL(cuThreadExchangeStreamCaptureMode)                                \
  CALL(cuEventCreate) CALL(cuEventRecord) CALL(cuEventDestroy_v2)                                  \
  CALL(cuInit) CALL(cuMemsetD8Async)
// clang-format on
