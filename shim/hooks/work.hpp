// The calls that put work in a stream, or make a stream. They are only watched.
#pragma once

#include <type_traits>

#include "shim/hooks/pressure.hpp"

namespace cudapool {

// The stream that a call's arguments name. Null, the default stream, if they name none.
template <typename... Arguments>
CUstream stream_among(Arguments... arguments) noexcept {
  CUstream stream = nullptr;
  const auto read = [&]<typename Argument>([[maybe_unused]] Argument argument) {
    if constexpr (std::is_same_v<Argument, CUstream>) stream = argument;
    if constexpr (std::is_same_v<Argument, const CUlaunchConfig*>) {
      if (argument != nullptr) stream = argument->hStream;
    }
  };
  (read(arguments), ...);
  return stream;
}

template <auto entry, DefaultStream meaning, typename... Arguments>
CUresult issuing(Arguments... arguments) noexcept {
  issued_work.begin();
  const CUresult result = retrying<entry>(arguments...);
  issued_work.end(explicit_handle(stream_among(arguments...), meaning));
  return result;
}

template <auto entry, typename... Arguments>
CUresult stream_create(CUstream* stream, unsigned flags, Arguments... arguments) noexcept {
  if ((flags & CU_STREAM_NON_BLOCKING) == 0) issued_work.note_blocking_stream();
  return retrying<entry>(stream, flags, arguments...);
}

}  // namespace cudapool
