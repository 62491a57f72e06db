// Errors that the driver and the runtime share, under the same number. The includer defines:
//   ERROR_CODE(driver's name, runtime's name, text)

ERROR_CODE(CUDA_SUCCESS, cudaSuccess, "no error")
ERROR_CODE(CUDA_ERROR_INVALID_VALUE, cudaErrorInvalidValue, "invalid argument")
ERROR_CODE(CUDA_ERROR_OUT_OF_MEMORY, cudaErrorMemoryAllocation, "out of memory")
ERROR_CODE(CUDA_ERROR_NOT_INITIALIZED, cudaErrorInitializationError, "initialization error")
ERROR_CODE(CUDA_ERROR_NO_DEVICE, cudaErrorNoDevice, "no CUDA-capable device is detected")
ERROR_CODE(CUDA_ERROR_INVALID_DEVICE, cudaErrorInvalidDevice, "invalid device ordinal")
ERROR_CODE(CUDA_ERROR_INVALID_CONTEXT, cudaErrorDeviceUninitialized, "invalid device context")
ERROR_CODE(CUDA_ERROR_MAP_FAILED, cudaErrorMapBufferObjectFailed, "mapping of buffer object failed")
ERROR_CODE(CUDA_ERROR_ALREADY_MAPPED, cudaErrorAlreadyMapped, "resource already mapped")
ERROR_CODE(CUDA_ERROR_UNSUPPORTED_LIMIT, cudaErrorUnsupportedLimit,
           "limit is not supported on this architecture")
ERROR_CODE(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, cudaErrorPeerAccessUnsupported,
           "peer access is not supported between these two devices")
ERROR_CODE(CUDA_ERROR_FILE_NOT_FOUND, cudaErrorFileNotFound, "file not found")
ERROR_CODE(CUDA_ERROR_OPERATING_SYSTEM, cudaErrorOperatingSystem,
           "OS call failed or operation not supported on this OS")
ERROR_CODE(CUDA_ERROR_INVALID_HANDLE, cudaErrorInvalidResourceHandle, "invalid resource handle")
ERROR_CODE(CUDA_ERROR_ILLEGAL_STATE, cudaErrorIllegalState,
           "the operation cannot be performed in the present state")
ERROR_CODE(CUDA_ERROR_NOT_FOUND, cudaErrorSymbolNotFound, "named symbol not found")
ERROR_CODE(CUDA_ERROR_NOT_READY, cudaErrorNotReady, "device not ready")
ERROR_CODE(CUDA_ERROR_ILLEGAL_ADDRESS, cudaErrorIllegalAddress,
           "an illegal memory access was encountered")
ERROR_CODE(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, cudaErrorPeerAccessAlreadyEnabled,
           "peer access is already enabled")
ERROR_CODE(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, cudaErrorPeerAccessNotEnabled,
           "peer access has not been enabled")
ERROR_CODE(CUDA_ERROR_CONTEXT_IS_DESTROYED, cudaErrorContextIsDestroyed, "context is destroyed")
ERROR_CODE(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, cudaErrorHostMemoryAlreadyRegistered,
           "part or all of the requested memory range is already mapped")
ERROR_CODE(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, cudaErrorHostMemoryNotRegistered,
           "pointer does not correspond to a registered memory region")
ERROR_CODE(CUDA_ERROR_LAUNCH_FAILED, cudaErrorLaunchFailure, "unspecified launch failure")
ERROR_CODE(CUDA_ERROR_NOT_PERMITTED, cudaErrorNotPermitted, "operation not permitted")
ERROR_CODE(CUDA_ERROR_NOT_SUPPORTED, cudaErrorNotSupported, "operation not supported")
ERROR_CODE(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cudaErrorStreamCaptureUnsupported,
           "operation not permitted when stream is capturing")
ERROR_CODE(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cudaErrorStreamCaptureInvalidated,
           "operation failed due to a previous error during capture")
ERROR_CODE(CUDA_ERROR_STREAM_CAPTURE_MERGE, cudaErrorStreamCaptureMerge,
           "operation would result in a merge of separate capture sequences")
ERROR_CODE(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, cudaErrorStreamCaptureUnmatched,
           "capture was not ended in the same stream as it began")
ERROR_CODE(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, cudaErrorStreamCaptureUnjoined,
           "capturing stream has unjoined work")
ERROR_CODE(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, cudaErrorStreamCaptureIsolation,
           "dependency created on uncaptured work in another stream")
ERROR_CODE(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, cudaErrorStreamCaptureImplicit,
           "operation would make the legacy stream depend on a capturing stream")
ERROR_CODE(CUDA_ERROR_CAPTURED_EVENT, cudaErrorCapturedEvent,
           "operation not permitted on an event last recorded in a capturing stream")
ERROR_CODE(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, cudaErrorStreamCaptureWrongThread,
           "attempt to end a thread-local capture from another thread")
ERROR_CODE(CUDA_ERROR_UNKNOWN, cudaErrorUnknown, "unknown error")

#undef ERROR_CODE
