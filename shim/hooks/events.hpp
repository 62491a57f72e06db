// The program's events. A stream that has waited for one may have what was freed before it.
#pragma once

#include "shim/serve/counting.hpp"

namespace cudapool {

// The handles are explicit.
CUresult record_event(CUevent event, CUstream stream, const DriverCall& call) noexcept;
CUresult wait_for_event(CUstream stream, CUevent event, const DriverCall& call) noexcept;
// Before a graph runs.
void forget_events() noexcept;

CUresult event_create(CUevent* out, unsigned flags) noexcept;
CUresult ipc_open_event_handle(CUevent* out, CUipcEventHandle handle) noexcept;

// The hook for a call that records an event for a whole context.
template <auto entry, typename Context>
CUresult record_in_context(Context context, CUevent event) noexcept {
  if (Process* process = Process::running(); process != nullptr) {
    process->event_points().forget(event);
  }
  return retrying<entry>(context, event);
}

}  // namespace cudapool
