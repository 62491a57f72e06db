// Idle memory is only borrowed: other calls get it when they need it, and queries count it as free.
#pragma once

#include "shim/process/process.hpp"

namespace cudapool {

template <typename Call>
CUresult call_with_room(const Call& call) noexcept {
  const CUresult result = call();
  if (result != CUDA_ERROR_OUT_OF_MEMORY) [[likely]] {
    return result;
  }
  Process* process = Process::running();
  const auto again = [&] { return to_status(call()); };
  return process != nullptr ? process->with_room(std::cref(again)) : result;
}

// The hook for any call that takes device memory on the side.
template <auto entry, typename... Arguments>
CUresult retrying(Arguments... arguments) noexcept {
  return call_with_room([&] { return (driver().*entry)(arguments...); });
}

CUresult mem_get_info(std::size_t* free, std::size_t* total) noexcept;

}  // namespace cudapool
