#include "shim/platform/signal_handler.hpp"

#include <unwind.h>

#include "shim/platform/own_stack.hpp"

namespace cudapool {

bool may_be_in_signal_handler() noexcept {
  // It never looks past the signal: after a crash those frames may be damaged.
  const auto visit = [](_Unwind_Context* context, void* reached_start) {
    int interrupted = 0;
    const bool is_start = _Unwind_GetIPInfo(context, &interrupted) == 0;
    if (interrupted != 0) return _URC_END_OF_STACK;
    *static_cast<bool*>(reached_start) = is_start;
    return _URC_NO_REASON;
  };
  bool reached_start = false;
  on_own_stack([&] { _Unwind_Backtrace(visit, &reached_start); });
  return !reached_start;
}

}  // namespace cudapool
