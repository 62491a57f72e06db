#include "shim/serve/counting.hpp"

#include "profile/findings/totals.hpp"
#include "shim/driver/first_uses.hpp"
#include "shim/platform/own_stack.hpp"
#include "shim/serve/free.hpp"

namespace cudapool {
namespace {

Bytes stack_limit_of(const Context& context) {
  const InContext scope{context.get()};
  const RelaxedCapture relaxed;
  std::size_t bytes = 0;
  return scope && driver().cuCtxGetLimit(&bytes, CU_LIMIT_STACK_SIZE) == CUDA_SUCCESS ? bytes : 0;
}

CardMeter::Way way_of(Measurement::Call call) {
  if (call == Measurement::Call::sets_a_limit) return CardMeter::Way::either;
  return call == Measurement::Call::destroys ? CardMeter::Way::gives : CardMeter::Way::takes;
}

// One object often pays for a page that the next few share, and the driver may keep the page when
// that one ends. The next that takes nothing then takes over what nobody answers for.
Bytes inherited_share(const Source& source) {
  const Account& account = source.account;
  const Bytes idle = minus_or_zero(account.reserved(), account.live());
  const Bytes mean = account.reserved() / Gpu::of(source.device).routine(source.kind).most_live();
  return std::min({idle, 2 * mean, small_chunk});
}

Object::Share add_share(Process& process, Slot slot, Context& context, Bytes bytes, SiteId& site,
                        bool is_routine) {
  const Object::Share share{&context, process.allocator().forwarder().invent_address(bytes), bytes};
  if (Source* source = context.source(slot); source != nullptr) {
    count_block(process, *source, share.address, bytes, site, is_routine);
  }
  return share;
}

void end_shares(Process& process, const std::optional<Object>& object) {
  if (!object) return;
  for (const Object::Share& share : object->shares) end_block(process, share.address);
}

// A context's stacks and heap are one block, at the site that last changed them.
void recount_kernel_memory(Process& process, Context& context, Bytes more, Bytes less) noexcept
    try {
  const void* handle = &context;
  const std::optional<Object> earlier = process.objects().take({Kind::context, handle});
  const Bytes live = context.source_if_made(Slot::context)->account.live();
  const Bytes held = earlier ? std::min(earlier->shares.front().bytes, live) : 0;
  end_shares(process, earlier);
  const Bytes bytes = minus_or_zero(held + more, less);
  if (bytes == 0) return;
  Object object;
  object.shares.push_back(add_share(process, Slot::context, context, bytes, object.site, false));
  remember(process, Slot::context, handle, std::move(object));
} catch (const std::bad_alloc&) {
  return;
}

}  // namespace

Measurement::Measurement(Slot slot, Call call, Context* context) noexcept
    : slot_{slot}, call_{call} {
  if (process_ == nullptr) return;
  const Lifetimes::Hold hold{process_->lifetimes()};
  if (context == nullptr && current_handle() != nullptr) context = process_->current_context();
  const Source* source =
      context != nullptr && context->get() != nullptr ? context->owner().source(slot) : nullptr;
  if (source == nullptr) return;
  context_ = &context->owner();
  Routine& routine = context_->gpu().routine(source->kind);
  is_routine_ = call == Call::makes ? routine.includes_next(source->account.forwarded_blocks())
                                    : routine.is_steady();
  // Making a stream or a graph is quicker than measuring it. A module may be of any size.
  if (is_routine_ && call != Call::destroys && (slot == Slot::stream || slot == Slot::graph))
    return;
  if (context_->stack_limit.load() == 0) context_->stack_limit.store(stack_limit_of(*context_));
  mark_ = context_->gpu().meter().begin();
}

// The part of a change that is the context's own: larger stacks, or the heap of malloc in kernels.
Bytes Measurement::for_kernels(std::int64_t change) noexcept {
  if (change <= 0 || slot_ == Slot::stream) return 0;
  const Bytes stack = stack_limit_of(*context_);
  const bool stacks_grew = context_->stack_limit.exchange(stack) < stack;
  const auto taken = static_cast<Bytes>(change);
  const Bytes heap =
      context_->heap_to_come.load() <= taken ? context_->heap_to_come.exchange(0) : 0;
  return stacks_grew || slot_ == Slot::context ? taken : heap;
}

Bytes Measurement::end(CUresult result) noexcept {
  if (context_ == nullptr) return 0;
  const Lifetimes::Hold hold{process_->lifetimes()};
  Source& source = *context_->source_if_made(slot_);
  Source* own = context_->source(Slot::context);
  std::int64_t taken = 0;
  Bytes by_kernels = 0;
  const auto book = [&](std::int64_t change) {
    if (context_->get() == nullptr) return;
    by_kernels = own != nullptr ? for_kernels(change) : 0;
    taken = change - static_cast<std::int64_t>(by_kernels);
    if (by_kernels != 0) resize(*process_, *own, static_cast<std::int64_t>(by_kernels));
    if (taken != 0) resize(*process_, source, taken);
  };
  if (const auto mark = std::exchange(mark_, std::nullopt)) {
    on_own_stack([&] { context_->gpu().meter().end(*mark, way_of(call_), std::cref(book)); });
  }
  if (by_kernels != 0 || (slot_ == Slot::context && taken < 0)) {
    recount_kernel_memory(*process_, *context_, by_kernels, std::max<std::int64_t>(-taken, 0));
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    process_->profiler().record(&Recorder::begin);
    process_->announce();
    source.account.failed();
    process_->profiler().failed(source, {});
  }
  return std::max<std::int64_t>(taken, 0);
}

CUresult take_counted(Process& process, Source& source, Bytes bytes, const DriverCall& call,
                      Address& block, const DriverCall& on_host) noexcept {
  Request request{.bytes = bytes, .unpooled = true};
  prepare(process, source, request);
  const auto make = [&](const DriverCall& how) -> Grant {
    const CUresult result = how();
    if (result != CUDA_SUCCESS) return {to_status(result), {}};
    return {Status::ok, process.allocator().forwarder().invent_address(bytes)};
  };
  const auto direct = [&] { return make(call); };
  const auto direct_on_host = [&] { return make(on_host); };
  const Direct spill{std::cref(direct_on_host)};
  const bool is_routine =
      Gpu::of(source.device).routine(source.kind).includes_next(source.account.forwarded_blocks());
  const BlockGrant grant = process.allocator().allocate(
      source, request, own_arena_choice(), std::cref(direct), on_host ? &spill : nullptr);
  process.profiler().reporter().save_once();
  block = grant.address;
  if (grant.status == Status::ok && grant.holder->is_spill()) {
    process.profiler().allocated(source, request, grant);
  } else if (grant.status == Status::ok) {
    process.profiler().object_made(source, block, bytes, SiteId::none, is_routine);
    process.profiler().card_changed(source.device);
  } else {
    process.note_error();
    if (grant.status == Status::out_of_memory) process.profiler().failed(source, request);
  }
  return to_result(grant.status);
}

void count_block(Process& process, Source& source, Address block, Bytes bytes, SiteId& site,
                 bool is_routine) noexcept {
  const Account& account = source.account;
  if (is_notable(account.live() + bytes, account.forwarded_blocks() + 1))
    process.profiler().record(&Recorder::begin);
  process.announce();
  if (process.allocator().forwarder().hold(source, block, bytes)) {
    site = process.profiler().object_made(source, block, bytes, site, is_routine);
  }
  if (bytes != 0) process.profiler().card_changed(source.device);
}

void end_block(Process& process, Address block) noexcept {
  Claim claim = process.allocator().claim(block, Side::device);
  if (claim.found == Found::pooled) process.allocator().cancel(claim);
  if (claim.found == Found::forwarded) conclude(process, claim, CUDA_SUCCESS);
}

void resize(Process& process, Source& source, std::int64_t change) noexcept {
  Forwarder::resize(source, change);
  process.profiler().record(&Recorder::resized, source);
}

void remember(Process& process, Slot slot, const void* handle, Object object) noexcept try {
  end_shares(process, process.objects().put({kind_of(slot), handle}, std::move(object)));
} catch (const std::bad_alloc&) {
  return;
}

void grow_object(Slot slot, const void* handle, Context& context, Bytes bytes) noexcept try {
  Process* process = Process::running();
  if (process == nullptr) return;
  const Objects::Key key{kind_of(slot), handle};
  const Lifetimes::Hold hold{process->lifetimes()};
  SiteId site = SiteId::none;
  Object::Share earlier;
  process->objects().with(key, [&](Object& object) {
    site = object.site;
    const auto share = std::ranges::find(object.shares, &context, &Object::Share::context);
    if (share == object.shares.end()) return;
    earlier = *share;
    object.shares.erase(share);
  });
  if (earlier.context != nullptr) end_block(*process, earlier.address);
  const Object::Share share =
      add_share(*process, slot, context, earlier.bytes + bytes, site, false);
  process->objects().with(key, [&](Object& object) {
    object.site = site;
    object.shares.push_back(share);
  });
} catch (const std::bad_alloc&) {
  return;
}

void count_object(Slot slot, const void* handle, Measurement& measurement) noexcept try {
  const Bytes taken = measurement.end(CUDA_SUCCESS);
  Process* process = Process::running();
  if (process == nullptr) return;
  const Lifetimes::Hold hold{process->lifetimes()};
  Object object;
  object.is_routine = measurement.is_routine() && slot != Slot::module;
  // A library needs no context, and takes nothing until it is used in one.
  if (Context* context = measurement.context(); context != nullptr) {
    const Bytes bytes = taken != 0 ? taken : inherited_share(*context->source_if_made(slot));
    object.shares.reserve(1);
    object.shares.push_back(
        add_share(*process, slot, *context, bytes, object.site, measurement.is_routine()));
  }
  remember(*process, slot, handle, std::move(object));
} catch (const std::bad_alloc&) {
  return;
}

// The record goes first, because the driver may give the handle out again at once.
CUresult destroy_object(Slot slot, const void* handle, const DriverCall& call) noexcept {
  Process* process = Process::running();
  std::optional<Object> object =
      process != nullptr ? process->objects().take({kind_of(slot), handle}) : std::nullopt;
  if (!object) return call();
  std::optional<Measurement> measurement;
  if (slot != Slot::array && !object->shares.empty() && !object->is_routine) {
    measurement.emplace(slot, Measurement::Call::destroys, object->shares.back().context);
  }
  const CUresult result = call();
  measurement.reset();
  if (slot == Slot::module) first_uses.forget_all();
  // A destructor that runs after the driver's has done its part.
  const bool has_ended = result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED;
  has_ended ? end_shares(*process, object) : remember(*process, slot, handle, std::move(*object));
  return result;
}

}  // namespace cudapool
