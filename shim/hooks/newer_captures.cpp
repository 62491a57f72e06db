#include "shim/hooks/newer_captures.hpp"

#include <utility>

#include "shim/hooks/streams.hpp"
#include "shim/platform/x86_64.hpp"

namespace cudapool {
namespace {

using NewerCapture = WithAnyParameters<CUresult, CUstream>;

// Each such call has a plain and a per-thread form.
constinit std::array<std::atomic<void*>, 32> newer_captures{};

template <std::size_t slot, typename... Words>
CUresult begin_newer_capture(CUstream stream, Words... words) noexcept {
  // The legacy stream can't be captured.
  KnownStream* known = before_capture(explicit_handle(stream, per_thread));
  const CUresult result =
      reinterpret_cast<NewerCapture*>(newer_captures[slot].load())(stream, words...);
  after_begin_capture(known, result);
  return result;
}

constexpr auto newer_capture_hooks = []<std::size_t... slot>(std::index_sequence<slot...>) {
  return std::array<NewerCapture*, sizeof...(slot)>{&begin_newer_capture<slot>...};
}
(std::make_index_sequence<newer_captures.size()>{});

}  // namespace

void* hook_newer_capture(void* function) noexcept {
  for (std::size_t slot = 0; slot < newer_captures.size(); ++slot) {
    void* taken = nullptr;
    if (newer_captures[slot].compare_exchange_strong(taken, function) || taken == function) {
      return reinterpret_cast<void*>(newer_capture_hooks[slot]);
    }
  }
  return function;
}

}  // namespace cudapool
