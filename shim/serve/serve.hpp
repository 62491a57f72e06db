// The steps that all allocating hooks share. Every allocation and free ends in one of these.
#pragma once

#include <bit>

#include "shim/serve/fill.hpp"

namespace cudapool {

inline ArenaChoice& own_arena_choice() noexcept {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local ArenaChoice choice;
  return choice;
}

// The last step before the program has the block.
inline void hand_over(Process& process, const Source& asked, const Request& request,
                      const BlockGrant& grant) noexcept {
  process.profiler().allocated(asked, request, grant);
  if (process.options().fill > Fill::zero) [[unlikely]] {
    fill_whole_block(process, asked, request, grant.address);
  }
}

// The process, if its fast paths are open. In a capture only the driver knows what is allowed.
inline Process* open_process() noexcept {
  Process* process = Process::running();
  return process != nullptr && !process->timeline().capturing() ? process : nullptr;
}

// Serves from the cache, or changes nothing and gives address 0.
inline Address try_serve(Process& process, Source* source, const Request& request) noexcept {
  const Address address =
      source != nullptr ? Allocator::try_allocate(*source, request, own_arena_choice()) : Address{};
  if (address == Address{} ||
      (source->pool->may_be_dirty() && !clear_new_block(process, *source, request, address))) {
    return {};
  }
  hand_over(process, *source, request, {{Status::ok, address}, source, true});
  return address;
}
Address try_serve(Slot slot, Bytes bytes) noexcept;

// What every slow path does before it asks the allocator.
void prepare(Process& process, const Source& source, Request& request) noexcept;
// The whole slow path. The caller holds Lifetimes.
Grant serve(Process& process, Source& source, Request request, const Direct& direct) noexcept;
// The same, from the current context.
Grant serve(Slot slot, Bytes bytes, const Direct& direct, bool unpooled = false) noexcept;

// Adapts a driver call that writes a new pointer through `out` to `serve`.
template <typename Pointer, typename Call, typename Serve>
CUresult serve_into(Pointer* out, const Call& call, const Serve& with_direct) noexcept {
  if (out == nullptr) return call();
  const auto direct = [&]() -> Grant {
    const CUresult result = call();
    return {to_status(result),
            result == CUDA_SUCCESS ? Address{std::bit_cast<std::uint64_t>(*out)} : Address{}};
  };
  const Grant grant = with_direct(Direct{std::cref(direct)});
  if (grant.status == Status::ok || grant.status == Status::out_of_memory) {
    *out = std::bit_cast<Pointer>(raw(grant.address));
  }
  return to_result(grant.status);
}

// A whole hook: from the cache if it can be, and else by the slow path.
template <typename Pointer, typename Call>
CUresult allocate_into(Pointer* out, Slot slot, Bytes bytes, const Call& call,
                       bool unpooled = false) noexcept {
  const Address address = out != nullptr && !unpooled ? try_serve(slot, bytes) : Address{};
  if (address == Address{}) {
    return serve_into(out, call,
                      [&](const Direct& direct) { return serve(slot, bytes, direct, unpooled); });
  }
  *out = std::bit_cast<Pointer>(raw(address));
  return CUDA_SUCCESS;
}

// The driver's verdict on a misused pointer is its verdict on this one, which no chunk can hold.
// The pointer itself must never be forwarded: it could be a chunk's base.
inline constexpr CUdeviceptr bad_pointer = 1;

}  // namespace cudapool
