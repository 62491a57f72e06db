// Stream capture, and the calls that it forbids. Each `forbid` invalidates the captures that
// stand in the way and refuses the call.
#pragma once

#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {

[[noreturn]] void spoil(Capture& capture, CUresult code);

// For a call that CUDA terms "potentially unsafe": the modes of the thread and the captures decide.
void forbid_unsafe_call();
// For a call that covers every stream of a context, in any mode and on any thread.
void forbid_during_any_capture(Context& context);
// The legacy stream is ordered against blocking streams, so it is unusable while one captures.
void forbid_legacy_stream_use(Context& context);
void forbid_in_capture(Stream& stream);

// Makes the stream follow a captured event, which draws the stream into that capture.
void join_capture(const std::shared_ptr<Stream>& stream, const Event& event);

void abandon(Capture& capture);
void abandon_captures(Context& context);

}  // namespace cudapool::sim
