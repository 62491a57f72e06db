#include "shim/hooks/serve.hpp"

#include <cstring>
#include <optional>

namespace cudapool {

void fill(Process& process, Pool& pool, const Request& request, Address address) noexcept {
  // All ones read as NaN in every floating-point type, and as -1 or a huge index in an integer.
  const unsigned char byte = process.options().fill == Fill::poison ? 0xff : 0;
  if (pool.kind() == Kind::managed) return;
  // A block from a memory pool of host memory exists only once its stream gets there.
  if (pool.kind() == Kind::pinned && request.stream == StreamId::none) {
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
  issued_work.note_stream(handle_of(stream));
  if (!process.allocator().follow_work(address, request.stream)) {
    driver().cuStreamSynchronize(handle_of(stream));
  }
}

Address try_serve(Slot slot, Bytes bytes) noexcept {
  Process* process = open_process();
  if (process == nullptr) return {};
  const SampledStopwatch stopwatch{process->allocating()};
  const Context* context = process->contexts().current();
  if (context == nullptr) return {};
  // With no work since the context was last waited for, no kernel can have faulted in it.
  const bool sound = context->sound_at.load(std::memory_order_relaxed) == issued_work.count();
  if (!sound && probe(CU_STREAM_LEGACY) != CUDA_SUCCESS) return {};
  return try_serve(*process, context->owner().pool_if_made(slot), {bytes});
}

Grant serve(Process& process, Pool& pool, const Request& request, const Direct& direct) noexcept {
  if (request.bytes == 0) return direct();
  const bool is_first = process.announce();
  std::optional<Stopwatch> stopwatch{std::in_place, process.allocating()};
  const Bytes reserved = pool.account().reserved();
  Grant grant{Status::out_of_memory, {}};
  // A capture may forbid the call. Only running out shows that it is allowed and yet needs the
  // pool.
  if (process.timeline().capturing()) grant = pool.forward_once(request, direct);
  if (grant.status == Status::out_of_memory) {
    grant = request.unpooled ? pool.forward(request, direct)
                             : pool.allocate(request, own_arena_choice(), direct);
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

Grant serve(Slot slot, Bytes bytes, const Direct& direct) noexcept {
  Process* process = bytes != 0 ? Process::start() : nullptr;
  if (process == nullptr) return direct();
  const Lifetimes::Hold hold{process->lifetimes()};
  Context* context = process->current_context();
  if (Pool* pool = context != nullptr ? context->owner().pool(slot) : nullptr; pool != nullptr) {
    return serve(*process, *pool, {bytes}, direct);
  }
  Grant grant = direct();
  const auto again = [&] { return (grant = direct()).status; };
  if (grant.status == Status::out_of_memory) process->with_room(std::cref(again));
  return grant;
}

}  // namespace cudapool
