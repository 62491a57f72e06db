// The calls that put work in a stream, or make a stream.
#pragma once

#include <type_traits>

#include "shim/hooks/code.hpp"
#include "shim/hooks/graphs.hpp"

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

template <auto entry, typename First, typename... Rest>
[[gnu::always_inline]] inline CUresult put_in_stream(First first, Rest... rest) noexcept {
  if constexpr (std::is_same_v<First, CUgraphExec>) {
    const bool runs = entry == &Driver::cuGraphLaunch || entry == &Driver::cuGraphLaunch_ptsz;
    const auto call = [&] { return retrying<entry>(first, rest...); };
    return use_graph(first, runs, std::cref(call));
  } else if constexpr (is_among<CUfunction, First, Rest...>) {
    return use_code<entry>(0, first, rest...);
  } else {
    return retrying<entry>(first, rest...);
  }
}

template <auto entry, DefaultStream meaning, typename... Arguments>
CUresult issuing(Arguments... arguments) noexcept {
  issued_work.begin();
  const CUresult result = put_in_stream<entry>(arguments...);
  issued_work.end(explicit_handle(stream_among(arguments...), meaning));
  return result;
}

template <auto entry, typename... Arguments>
CUresult stream_create(CUstream* stream, unsigned flags, Arguments... arguments) noexcept {
  if ((flags & CU_STREAM_NON_BLOCKING) == 0) issued_work.note_blocking_stream();
  return making<Slot::stream, entry>(stream, flags, arguments...);
}

}  // namespace cudapool
