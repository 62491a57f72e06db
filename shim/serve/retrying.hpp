// Idle memory is only borrowed, so any call that runs out gets it and is made again.
#pragma once

#include "shim/process/process.hpp"

namespace cudapool {

template <typename Call>
CUresult call_with_room(const Call& call) noexcept {
  const CUresult result = call();
  Process* process = result != CUDA_SUCCESS ? Process::running() : nullptr;
  if (process == nullptr) [[likely]] {
    return result;
  }
  process->note_error();
  const auto again = [&] { return to_status(call()); };
  return result == CUDA_ERROR_OUT_OF_MEMORY ? process->with_room(std::cref(again)) : result;
}

// The hook for any call that takes device memory on the side.
template <auto entry, typename... Arguments>
CUresult retrying(Arguments... arguments) noexcept {
  return call_with_room([&] { return (driver().*entry)(arguments...); });
}

// The hook for a call that is exported and needs nothing done.
template <auto entry, typename... Arguments>
CUresult passing_on(Arguments... arguments) noexcept {
  return (driver().*entry)(arguments...);
}

// The hook for any other call that waits for the GPU, and so may be the first to see a fault.
template <auto entry, typename... Arguments>
CUresult watching(Arguments... arguments) noexcept {
  const CUresult result = (driver().*entry)(arguments...);
  Process* process =
      result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY ? Process::running() : nullptr;
  if (process != nullptr) process->note_error();
  return result;
}

}  // namespace cudapool
