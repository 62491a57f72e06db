#include "shim/serve/serve.hpp"

#include "shim/serve/refusals.hpp"

namespace cudapool {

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
  Gpu::of(source.device).meter().count_pools_against_limit();
  const Bytes reserved = source.account.reserved();
  Grant grant;
  const Source* holder = &source;
  {
    const Stopwatch stopwatch{process.allocating()};
    grant = process.allocator().allocate(source, request, own_arena_choice(), direct);
    const auto find_holder = [&](Block&, Source& own) { holder = &own; };
    if (process.allocator().inspect(grant.address, find_holder) == Found::pooled &&
        !clear_new_block(process, *holder, request, grant.address)) {
      // The driver's block needs no clearing, and its error is the one to give.
      request.unpooled = true;
      holder = &source;
      grant = process.allocator().allocate(source, request, own_arena_choice(), direct);
    }
  }
  process.observer().allocation_ended();
  if (grant.address != Address{}) {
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
