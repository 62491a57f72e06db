// The streams that the program has allocated, freed or captured on.
#pragma once

#include "allocator/base/hash_slot.hpp"
#include "shim/driver/stream_progress.hpp"
#include "shim/state/contexts.hpp"

namespace cudapool {

// What the null handle means in the call at hand.
enum DefaultStream : bool { legacy, per_thread };

inline CUstream explicit_handle(CUstream handle, DefaultStream meaning) {
  if (handle != nullptr) return handle;
  return meaning == per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

// A default stream's handle means another stream in each context, or in each thread.
struct StreamKey {
  std::uintptr_t handle = 0;
  std::uintptr_t context = 0;
  std::uint64_t thread = 0;

  static StreamKey of(CUstream handle) noexcept {
    StreamKey key{reinterpret_cast<std::uintptr_t>(handle)};
    if (handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) return key;
    key.context = reinterpret_cast<std::uintptr_t>(current_handle());
    if (handle == CU_STREAM_PER_THREAD) key.thread = thread_number();
    return key;
  }
  auto operator<=>(const StreamKey&) const = default;
};

// A stream's part in the implicit ordering of its context. Per-thread streams are blocking.
enum class Ordering : std::uint8_t { non_blocking, blocking, legacy };

// Records are recycled but never freed, so a reader that holds a stale one only fails to match.
struct KnownStream {
  std::atomic<std::uintptr_t> handle{0};
  std::atomic<std::uintptr_t> key_context{0};
  std::atomic<std::uint64_t> key_thread{0};
  Context* context = nullptr;
  std::uint64_t driver_id = 0;
  StreamId id = StreamId::none;
  Ordering ordering = Ordering::non_blocking;
  // Of a blocking stream: the count of work on legacy streams that it is known to follow.
  std::atomic<std::uint64_t> follows_legacy{0};
  std::atomic<bool> began_capture{false};
  KnownStream* next_spare = nullptr;

  [[nodiscard]] bool matches(const StreamKey& key) const {
    return handle.load(std::memory_order_acquire) == key.handle &&
           key_context.load(std::memory_order_acquire) == key.context &&
           key_thread.load(std::memory_order_acquire) == key.thread;
  }
};

// Handles here are explicit. All but the two lookups need the caller to hold Lifetimes.
class Streams {
 public:
  Streams(Contexts& contexts, Timeline& timeline) : contexts_{contexts}, timeline_{timeline} {}

  [[nodiscard]] bool any() const { return any_.load(std::memory_order_relaxed); }
  // Takes no lock, and may miss a stream that find() has.
  [[nodiscard]] KnownStream* find_fast(CUstream handle) const noexcept {
    const StreamKey key = StreamKey::of(handle);
    for (const auto& way : index_[bucket(key)]) {
      KnownStream* stream = way.load(std::memory_order_acquire);
      if (stream != nullptr && stream->matches(key)) return stream;
    }
    return nullptr;
  }
  [[nodiscard]] KnownStream* find(CUstream handle) noexcept;
  // Finds it, or begins a record of it. Null if the driver or the host fails.
  KnownStream* learn(CUstream handle) noexcept;

  // Call while the stream still exists.
  void forget(KnownStream& stream) noexcept;
  void forget_own_per_thread() noexcept;
  // Call after the context has ended, and before Contexts::end.
  void forget_all_of(const Context& context) noexcept;
  void end_capture(KnownStream& stream) noexcept;

 private:
  static constexpr unsigned bucket_bits = 9;
  using Bucket = std::array<std::atomic<KnownStream*>, 4>;
  using Table = std::map<StreamKey, KnownStream*>;

  static std::size_t bucket(const StreamKey& key) {
    return hash_slot((key.handle ^ key.context) + (key.thread << 4U), bucket_bits);
  }
  Ordering ordering_of(CUstream handle) const;
  KnownStream* add(const StreamKey& key, Context& context, std::uint64_t driver_id,
                   Ordering ordering);
  Table::iterator remove(Table::iterator entry) noexcept;

  Contexts& contexts_;
  Timeline& timeline_;
  std::array<Bucket, std::size_t{1} << bucket_bits> index_{};
  std::atomic<bool> any_{false};

  std::mutex mutex_;
  Table table_;
  Slab<KnownStream, 64> records_;
};

}  // namespace cudapool
