// The ends of streams, captures, and the waits that settle frees at no cost.
#pragma once

#include "shim/serve/counting.hpp"

namespace cudapool {

CUresult synchronize_stream(CUstream stream) noexcept;
CUresult event_synchronize(CUevent event) noexcept;
CUresult ctx_synchronize() noexcept;
CUresult ctx_synchronize_v2(CUcontext context) noexcept;

void before_stream_ends(CUstream stream) noexcept;
// Gives the stream's record, if the capture is counted and can be followed.
KnownStream* before_capture(CUstream stream) noexcept;
void after_begin_capture(KnownStream* stream, CUresult result) noexcept;
void after_end_capture(CUstream stream) noexcept;

template <DefaultStream meaning>
CUresult stream_synchronize(CUstream stream) noexcept {
  return synchronize_stream(explicit_handle(stream, meaning));
}

template <auto entry>
CUresult stream_destroy(CUstream stream) noexcept {
  before_stream_ends(stream);
  return destroying<Slot::stream, entry>(stream);
}

template <auto entry, DefaultStream meaning, typename... Arguments>
CUresult begin_capture(CUstream stream, Arguments... arguments) noexcept {
  KnownStream* known = before_capture(explicit_handle(stream, meaning));
  const CUresult result = (driver().*entry)(stream, arguments...);
  after_begin_capture(known, result);
  return result;
}

template <auto entry, DefaultStream meaning, typename... Arguments>
CUresult end_capture(CUstream stream, Arguments... arguments) noexcept {
  const CUresult result = (driver().*entry)(stream, arguments...);
  after_end_capture(explicit_handle(stream, meaning));
  return result;
}

}  // namespace cudapool
