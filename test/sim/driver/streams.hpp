// Streams, and the order that CUDA promises between them.
#pragma once

#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {

std::shared_ptr<Stream> make_stream(Context& context, unsigned flags, int priority = 0);

// One that the program asked for, which has a handle and an overhead.
CUstream add_stream(Context& context, unsigned flags, int priority);

// Also knows the default streams of the current context.
std::shared_ptr<Stream> stream_at(CUstream handle);
// The same, but refuses after a fault. Even a look at the legacy stream invalidates the capture of
// a blocking stream.
std::shared_ptr<Stream> inspected_stream(CUstream handle);
// The same for a call that issues or awaits work, which an invalid capture refuses too.
std::shared_ptr<Stream> working_stream(CUstream handle);
std::shared_ptr<Context> context_of(const Stream& stream);

const std::vector<std::shared_ptr<Queue>>& busy_queues(Context& context);

// Puts a step after all that the stream must wait for. Not for a capturing stream.
Mark enqueue(Stream& stream, Step step, bool follows_legacy = true);
// Enqueues the node's step, or adds the node to the stream's capture.
void submit(Stream& stream, Node node);
// Waits, and refuses with any fault that the work made.
void finish_stream(Stream& stream);

}  // namespace cudapool::sim
