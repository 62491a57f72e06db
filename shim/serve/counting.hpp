// The steps that the hooks for arrays, mappings, streams, graphs and modules share.
#pragma once

#include "shim/serve/retrying.hpp"

namespace cudapool {

// A host with no memory for the records costs the count, and never the call.
template <typename Work>
void keep_books(const Work& work) noexcept try {
  work();
} catch (const std::bad_alloc&) {
  return;
}

// The program's own call.
using DriverCall = std::function<CUresult()>;

// Brackets one call whose memory no argument tells.
class Measurement {
 public:
  enum class Call { makes, uses, destroys, sets_a_limit };

  // In `context`, or else the current one. Where there is none, nothing is measured.
  Measurement(Slot slot, Call call, Context* context = nullptr) noexcept;
  Measurement(const Measurement&) = delete;
  Measurement& operator=(const Measurement&) = delete;
  ~Measurement() { end(CUDA_SUCCESS); }

  // Enters the change in the accounts, and gives what the slot's source took. Only the first
  // counts. If the call ran out of memory, that gets its post-mortem.
  Bytes end(CUresult result) noexcept;

  [[nodiscard]] Context* context() const { return context_; }
  [[nodiscard]] bool is_routine() const { return is_routine_; }

 private:
  Bytes for_kernels(std::int64_t change) noexcept;

  const Slot slot_;
  const Call call_;
  Process* process_ = Process::start();
  Context* context_ = nullptr;
  bool is_routine_ = false;
  std::optional<CardMeter::Mark> mark_;
};

// Makes a call that takes `bytes` within the limit, and counts them at `block`. The caller holds
// Lifetimes.
// `on_host` makes the same in host memory, if that can be done.
CUresult take_counted(Process& process, Source& source, Bytes bytes, const DriverCall& call,
                      Address& block, const DriverCall& on_host = {}) noexcept;
// Counts a block of a measured kind. A site of none is replaced by the caller's.
void count_block(Process& process, Source& source, Address block, Bytes bytes, SiteId& site,
                 bool is_routine) noexcept;
// Does nothing if the block has gone with its context.
void end_block(Process& process, Address block) noexcept;
void resize(Process& process, Source& source, std::int64_t change) noexcept;

void remember(Process& process, Slot slot, const void* handle, Object object) noexcept;
// Gives `bytes` more to an object that is on record, or to one of no handle.
void grow_object(Slot slot, const void* handle, Context& context, Bytes bytes) noexcept;
// For a call that has made a stream, a graph or a module.
void count_object(Slot slot, const void* handle, Measurement& measurement) noexcept;
CUresult destroy_object(Slot slot, const void* handle, const DriverCall& call) noexcept;

// The hook for a call that makes one, and writes its handle through its first argument.
template <Slot slot, auto entry, typename Handle, typename... Arguments>
CUresult making(Handle* out, Arguments... arguments) noexcept {
  Measurement measurement{slot, Measurement::Call::makes};
  const CUresult result = retrying<entry>(out, arguments...);
  result == CUDA_SUCCESS ? count_object(slot, *out, measurement) : void(measurement.end(result));
  return result;
}

template <Slot slot, auto entry, typename Handle>
CUresult destroying(Handle handle) noexcept {
  const auto call = [&] { return (driver().*entry)(handle); };
  return destroy_object(slot, handle, std::cref(call));
}

}  // namespace cudapool
