#include "shim/hooks/serve.hpp"

#include <cstring>
#include <optional>

namespace cudapool {

void fill(Process& process, Pool& pool, const Request& request, Address address) noexcept {
  // All ones read as NaN in every floating-point type, and as -1 or a huge index in an integer.
  const unsigned char byte = process.options().fill == Fill::poison ? 0xff : 0;
  if (pool.kind() == Kind::managed) return;
  if (pool.kind() == Kind::pinned) {
    std::memset(to_pointer(address), byte, request.bytes);
    return;
  }

  const RelaxedCapture relaxed;
  if (request.stream == StreamId::none) {
    Context* context = process.contexts().find(current_handle());
    CUstream side = context != nullptr ? context->side_stream() : nullptr;
    if (side != nullptr &&
        driver().cuMemsetD8Async(raw(address), byte, request.bytes, side) == CUDA_SUCCESS) {
      driver().cuStreamSynchronize(side);
    }
    return;
  }

  const NativeStream stream = process.timeline().native(request.stream);
  const InContext scope{context_of(stream)};
  driver().cuMemsetD8Async(raw(address), byte, request.bytes, handle_of(stream));
  // The program knows of no work on the block, and may free it without waiting.
  const Found found = process.allocator().inspect(address, [&](Block& block, Pool&) {
    block.stream = request.stream;
    block.epoch = process.timeline().note(request.stream);
  });
  if (found == Found::foreign) driver().cuStreamSynchronize(handle_of(stream));
}

Address try_serve(Slot slot, Bytes bytes) noexcept {
  Process* process = open_process();
  if (process == nullptr) return {};
  const SampledStopwatch stopwatch{process->allocating()};
  const Context* context = process->contexts().current();
  if (context == nullptr) return {};
  const bool sound = context->sound_at.load(std::memory_order_relaxed) == process->launches();
  if (!sound && probe(CU_STREAM_LEGACY) != CUDA_SUCCESS) return {};
  return try_serve(*process, context->owner().pool_if_made(slot), {bytes});
}

Grant serve(Process& process, Pool& pool, const Request& request, const Direct& direct,
            bool pooled) noexcept {
  if (request.bytes == 0) return direct();
  const bool is_first = process.announce();
  std::optional<Stopwatch> stopwatch{std::in_place, process.allocating()};
  const Bytes reserved = pool.account().reserved();
  Grant grant{Status::out_of_memory, {}};
  // A capture may forbid the call. Only running out shows that it is allowed and yet needs the
  // pool.
  if (process.timeline().capturing()) grant = pool.forward_once(request, direct);
  if (grant.status == Status::out_of_memory) {
    grant = pooled ? pool.allocate(request, own_seat(), direct) : pool.forward(request, direct);
  }
  stopwatch.reset();
  // From here on the process leaves a report, however soon it is killed. The block has no site yet,
  // so the program doesn't wait for symbols.
  if (is_first) process.reporter().tick();
  if (grant.address != Address{}) {
    Pool* owner = &pool;
    process.allocator().inspect(grant.address, [&](Block&, Pool& holder) { owner = &holder; });
    allocated(process, pool, *owner, request, grant.address, pool.account().reserved() > reserved);
  } else if (grant.status == Status::out_of_memory) {
    if (process.recorder() != nullptr) process.recorder()->failed(pool, request);
    process.sites().failed(pool, request.bytes);
  }
  return grant;
}

Grant serve(Slot slot, Bytes bytes, const Direct& direct, bool pooled) noexcept {
  Process* process = bytes != 0 ? Process::start() : nullptr;
  if (process == nullptr) return direct();
  const Lifetimes::Hold hold{process->lifetimes()};
  Context* context = process->current_context();
  if (Pool* pool = context != nullptr ? context->owner().pool(slot) : nullptr; pool != nullptr) {
    return serve(*process, *pool, {bytes}, direct, pooled);
  }
  Grant grant = direct();
  const auto again = [&] { return (grant = direct()).status; };
  if (grant.status == Status::out_of_memory) process->with_room(std::cref(again));
  return grant;
}

}  // namespace cudapool
