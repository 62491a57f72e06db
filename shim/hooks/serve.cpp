#include "shim/hooks/serve.hpp"

#include <cstring>

#include "shim/hooks/spill.hpp"

namespace cudapool {

void fill(Process& process, const Source& source, const Request& request,
          Address address) noexcept {
  // All ones read as NaN in every floating-point type, and as -1 or a huge index in an integer.
  const unsigned char byte = process.options().fill == Fill::poison ? 0xff : 0;
  // Filling would move every page to the card.
  if (source.kind == Kind::managed && source.pool == nullptr) return;
  // A block from a memory pool of host memory exists only once its stream gets there.
  if (source.traits().on_host() && request.stream == StreamId::none) {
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
  return try_serve(*process, context->owner().source_if_made(slot), {bytes});
}

Grant serve(Process& process, Source& source, Request request, const Direct& direct) noexcept {
  if (request.bytes == 0) return direct();
  request.spills_later = lets_cache_empty_first(process);
  process.observer().allocating();
  process.announce();
  const Bytes reserved = source.account.reserved();
  Grant grant;
  {
    const Stopwatch stopwatch{process.allocating()};
    grant = process.allocator().allocate(source, request, own_arena_choice(), direct);
  }
  process.observer().allocation_ended();
  if (grant.address != Address{}) {
    const Source* holder = &source;
    process.allocator().inspect(grant.address, [&](Block&, Source& own) { holder = &own; });
    allocated(process, source, *holder, request, grant.address,
              source.account.reserved() > reserved);
    if (holder->is_spill() && pytorch::is_cache_call()) {
      process.spilled_ranges().add(grant.address, request.bytes, source.device.ordinal());
    }
  } else if (grant.status == Status::out_of_memory) {
    process.observer().failed(source, request);
  }
  return grant;
}

Grant serve(Slot slot, Bytes bytes, const Direct& direct, bool unpooled) noexcept {
  Process* process = bytes != 0 ? Process::start() : nullptr;
  if (process == nullptr) return direct();
  const Lifetimes::Hold hold{process->lifetimes()};
  Context* context = process->current_context();
  if (Source* source = context != nullptr ? context->owner().source(slot) : nullptr;
      source != nullptr) {
    return serve(*process, *source, {.bytes = bytes, .unpooled = unpooled}, direct);
  }
  Grant grant = direct();
  const auto again = [&] { return (grant = direct()).status; };
  if (grant.status == Status::out_of_memory) process->with_room(std::cref(again));
  return grant;
}

}  // namespace cudapool
