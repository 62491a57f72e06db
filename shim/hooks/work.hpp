// The calls that put work in a stream, or make a stream.
#pragma once

#include <tuple>
#include <type_traits>

#include "shim/hooks/code.hpp"
#include "shim/hooks/events.hpp"
#include "shim/hooks/graphs.hpp"
#include "shim/hooks/managed.hpp"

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

// `stream` is explicit.
template <auto entry, typename First, typename... Rest>
[[gnu::always_inline]] inline CUresult put_in_stream([[maybe_unused]] CUstream stream, First first,
                                                     Rest... rest) noexcept {
  [[maybe_unused]] const auto call = [&] { return retrying<entry>(first, rest...); };
  if constexpr (std::is_same_v<First, CUgraphExec>) {
    const bool runs = entry == &Driver::cuGraphLaunch || entry == &Driver::cuGraphLaunch_ptsz;
    forget_events();
    return use_graph(first, runs, std::cref(call));
  } else if constexpr (std::is_same_v<First, CUevent>) {
    return record_event(first, stream, std::cref(call));
  } else if constexpr (is_among<CUevent, Rest...>) {
    return wait_for_event(stream, std::get<CUevent>(std::tuple{rest...}), std::cref(call));
  } else if constexpr (is_among<CUfunction, First, Rest...>) {
    return use_code<entry>(0, first, rest...);
  } else if constexpr (attaches<entry>) {
    return attach<entry>(first, rest...);
  } else if constexpr (prefetches<entry>) {
    return prefetch<entry>(first, rest...);
  } else if constexpr (prefetches_batch<entry>) {
    return prefetch_batch<entry>(first, rest...);
  } else {
    return call();
  }
}

template <auto entry, DefaultStream meaning, typename... Arguments>
CUresult issuing(Arguments... arguments) noexcept {
  CUstream stream = explicit_handle(stream_among(arguments...), meaning);
  issued_work.begin();
  const CUresult result = put_in_stream<entry>(stream, arguments...);
  issued_work.end(stream);
  return result;
}

template <auto entry, typename... Arguments>
CUresult stream_create(CUstream* stream, unsigned flags, Arguments... arguments) noexcept {
  if ((flags & CU_STREAM_NON_BLOCKING) == 0) issued_work.note_blocking_stream();
  return making<Slot::stream, entry>(stream, flags, arguments...);
}

}  // namespace cudapool
