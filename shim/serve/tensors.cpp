#include "shim/serve/tensors.hpp"

#include "shim/serve/counting.hpp"
#include "shim/serve/refusals.hpp"

namespace cudapool {
namespace {

Process* watching_tensors() {
  Process* process = Process::running();
  return process != nullptr && process->options().frameworks ? process : nullptr;
}

void set_reserved(Process& process, Source& source, Bytes reserved) {
  const Bytes before = source.measured.load(std::memory_order_relaxed);
  if (reserved != before) resize(process, source, static_cast<std::int64_t>(reserved - before));
}

[[gnu::hot]] void make_tensor(Process& process, Source& source, Address address, Bytes bytes) {
  if (source.account.peak() == 0) {
    process.observer().allocating();
    process.announce();
  }
  process.observer().tensor_made(source, as_nested(address), bytes);
}

[[gnu::hot]] std::optional<NestedBlocks::Entry> end_tensor(Process& process, Address address) {
  const auto tensor = process.allocator().nested().remove(as_nested(address));
  if (tensor) process.observer().freed(*tensor->source, tensor->record());
  return tensor;
}

}  // namespace

// PyTorch runs so much code between two calls that this finds every cache cold. So all that it
// calls is marked hot, which puts it in the same few pages.
[[gnu::hot]] void tensor_from_cache(CUdevice ordinal, Address address, std::int64_t bytes,
                                    Bytes reserved) noexcept {
  Process* process = watching_tensors();
  const Gpu* gpu = process != nullptr ? process->contexts().find_gpu(ordinal) : nullptr;
  if (gpu == nullptr) return;
  set_reserved(*process, gpu->tensor_source(), reserved);
  if (bytes > 0) make_tensor(*process, gpu->tensor_source(), address, bytes);
  if (bytes < 0) end_tensor(*process, address);
  if (bytes > 0) pytorch::cache_was_refused() = false;
  if (process->spilled_ranges().any()) [[unlikely]] {
    note_tensor_near_spill(*process, gpu->tensor_source(), address, bytes);
  }
}

void no_room_for_tensor(CUdevice ordinal, Bytes bytes, Bytes reserved) noexcept {
  Process* process = watching_tensors();
  const Gpu* gpu = process != nullptr ? process->contexts().find_gpu(ordinal) : nullptr;
  if (gpu == nullptr) return;
  pytorch::cache_was_refused() = false;
  const Lifetimes::Hold hold{process->lifetimes()};
  const RelaxedCapture relaxed;
  process->observer().allocating();
  process->announce();
  set_reserved(*process, gpu->tensor_source(), reserved);
  process->observer().tensor_failed(gpu->tensor_source(), bytes);
}

void tensor_from_cuda(Address address, Bytes bytes) noexcept {
  Process* process = watching_tensors();
  const Context* context =
      process != nullptr ? process->contexts().find(current_handle()) : nullptr;
  if (context == nullptr || bytes == 0) return;
  Source& source = context->gpu().tensor_source();
  resize(*process, source, static_cast<std::int64_t>(bytes));
  make_tensor(*process, source, address, bytes);
}

void end_tensor_from_cuda(Address address) noexcept {
  Process* process = watching_tensors();
  const auto tensor = process != nullptr ? end_tensor(*process, address) : std::nullopt;
  if (tensor) resize(*process, *tensor->source, -static_cast<std::int64_t>(tensor->bytes));
}

}  // namespace cudapool
