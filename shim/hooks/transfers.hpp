// The copies and memsets, in streams and in graphs.
#pragma once

#include "shim/hooks/bounds.hpp"
#include "shim/hooks/work.hpp"
#include "shim/serve/refusals.hpp"

namespace cudapool {

// The driver's refusal leaves a capture valid. A captured memset is checked only when its graph is
// instantiated.
template <auto entry, DefaultStream meaning, const auto& is_in_bounds, typename... Arguments>
CUresult transferring(Arguments... arguments) noexcept {
  const bool is_checked_later =
      bounds::is_for_memsets<is_in_bounds> &&
      bounds::is_captured(explicit_handle(stream_among(arguments...), meaning));
  if (!is_checked_later && !is_in_bounds(arguments...)) return CUDA_ERROR_INVALID_VALUE;
  return issuing<entry, meaning>(arguments...);
}

// The hook for a call that adds or changes a node. One of its arguments describes that.
template <auto entry, typename... Arguments>
CUresult setting_node(Arguments... arguments) noexcept {
  const auto is_in_bounds = []([[maybe_unused]] auto argument) {
    if constexpr (requires { bounds::holds(*argument); }) return bounds::described(argument);
    return true;
  };
  if (!(is_in_bounds(arguments) && ...)) return CUDA_ERROR_INVALID_VALUE;
  const CUresult result = retrying<entry>(arguments...);
  if constexpr (is_among<CUgraphExec, Arguments...>) {
    if (result == CUDA_ERROR_INVALID_VALUE) explain_refused_update();
  }
  return result;
}

}  // namespace cudapool
