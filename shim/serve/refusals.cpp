#include "shim/serve/refusals.hpp"

#include "shim/python/pending_call.hpp"

namespace cudapool {
namespace {

int empty_pytorchs_cache(void* /*nothing*/) {
  Process* process = Process::running();
  if (process != nullptr && !process->timeline().capturing()) {
    python::call_in_module("torch._C", "_cuda_emptyCache");
  }
  return 0;
}

}  // namespace

// In a capture it can empty nothing, and takes the first failure as final.
bool lets_cache_empty_first(Process& process) noexcept {
  return pytorch::is_cache_call() && !pytorch::cache_was_refused() &&
         !process.timeline().capturing();
}

[[gnu::noinline]] void note_tensor_near_spill(Process& process, Source& tensors, Address address,
                                              std::int64_t bytes) noexcept {
  SpilledRanges& ranges = process.spilled_ranges();
  ranges.count_tensor(address, std::abs(bytes), bytes > 0 ? 1 : -1);
  const Bytes on_card = minus_or_zero(tensors.account.reserved(), tensors.device.spilled_bytes());
  const bool fits_with_ease = tensors.account.live() <= on_card / 4 * 3;
  if (bytes < 0 && fits_with_ease && ranges.take_emptied()) python::call_soon(empty_pytorchs_cache);
}

CUresult refuse_loudly(std::string_view what, std::string_view why) noexcept {
  constexpr int most_lines = 3;
  static constinit std::atomic<int> lines{0};
  try {
    if (lines.load() < most_lines && lines.fetch_add(1) < most_lines) {
      say(std::string{what} + " failed: " + std::string{why});
    }
  } catch (const std::bad_alloc&) {
    say(why);
  }
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult refuse_on_pages(std::string_view what) noexcept {
  return refuse_loudly(what,
                       "it doesn't work with CUDAPOOL_BACKING=pages. Run without that setting.");
}

CUresult refuse_on_spill(std::string_view what) noexcept {
  return refuse_loudly(what,
                       "the block has spilled to the host. It needs a larger card or limit, "
                       "and CUDAPOOL_SPILL can't help it.");
}

void explain_refused_update() noexcept {
  Process* process = Process::running();
  if (process == nullptr) return;
  for (const Device& device : process->allocator().devices()) {
    if (device.spilled_bytes() == 0) continue;
    refuse_loudly("Updating a graph's node",
                  "a copy can't be moved to a block that has spilled to the host, as some have. "
                  "That needs a larger card or limit.");
    return;
  }
}

}  // namespace cudapool
