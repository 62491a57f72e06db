// The contexts that the program has used, and their pools.
#pragma once

#include "shim/process/gpu.hpp"

namespace cudapool {

// What a context allocates from. Pinned memory has a pool for each set of flags.
enum class Slot : std::size_t {
  device,
  managed,
  write_combined,
  pinned,
  last_pinned = pinned + (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP),
};

// Never freed: when a context ends, its record waits for the next context on the same GPU.
class Context : public ContextHandle {
 public:
  explicit Context(Gpu& gpu) : gpu_{gpu} {}

  // The context that `pool`, a pooled plain or pinned one, belongs to.
  static Context& of(const Pool& pool) {
    return static_cast<Context&>(static_cast<ContextMemory*>(pool.memory())->context());
  }

  [[nodiscard]] Gpu& gpu() const { return gpu_; }
  [[nodiscard]] StreamId timeline_id() const { return timeline_id_; }
  // Memory allocated under a green context belongs to the primary one.
  [[nodiscard]] Context& owner() const { return *owner_; }
  [[nodiscard]] bool is_primary() const { return primary_; }

  [[nodiscard]] Pool* pool_if_made(Slot slot) const {
    return pools_[static_cast<std::size_t>(slot)].load(std::memory_order_acquire);
  }
  // These three give null if the host or the driver fails.
  Pool* pool(Slot slot) noexcept;
  CUstream side_stream() noexcept;
  CUevent fence_event() noexcept;

  // The contexts that have peer access to this one's memory.
  [[nodiscard]] bool has_peers() const { return peers_.load() != 0; }
  void set_peer(Context& peer, bool has_access) noexcept;
  [[nodiscard]] bool has_peer(const Context& peer) const {
    return (peers_.load() & peer.bit_) != 0;
  }

  // Set once a call has failed in a way that may be a kernel's fault.
  std::atomic<bool> suspect{false};

 private:
  friend class Contexts;
  static constexpr std::size_t slot_count = static_cast<std::size_t>(Slot::last_pinned) + 1;

  Gpu& gpu_;
  Context* owner_ = this;
  StreamId timeline_id_ = StreamId::none;
  std::uint64_t legacy_id_ = 0;  // the legacy stream's: a new one shows a reset that no hook saw
  bool primary_ = false;
  std::array<std::atomic<Pool*>, slot_count> pools_{};
  std::atomic<Context*> next_{nullptr};

  std::mutex mutex_;
  std::array<std::optional<ContextMemory>, slot_count> memories_;
  CUstream side_stream_ = nullptr;
  std::atomic<CUevent> fence_event_{nullptr};
  // Past 64 contexts the bits are shared, which only makes a free wait for more than it must.
  std::uint64_t bit_ = 0;
  std::atomic<std::uint64_t> peers_{0};
};

// Reads a stream's id. Like an allocation, it fails once a kernel has faulted.
inline CUresult probe(CUstream stream, std::uint64_t& id) noexcept {
  unsigned long long answer = 0;
  unsigned flags = 0;
  const CUresult result = driver().cuStreamGetId ? driver().cuStreamGetId(stream, &answer)
                                                 : driver().cuStreamGetFlags(stream, &flags);
  id = answer;
  return result;
}

class Contexts {
 public:
  explicit Contexts(Allocator& allocator) : allocator_{allocator} {}

  [[nodiscard]] Context* find(CUcontext handle) const noexcept {
    if (handle == nullptr) return nullptr;
    return find_if([handle](const Context& context) { return context.get() == handle; });
  }
  // Finds it, or begins a record of it. Null if the driver or the host fails.
  Context* learn(CUcontext handle) noexcept;
  // Forgets the context's memory. Its green contexts and its streams are the caller's to end.
  void end(Context& context) noexcept;

  // If an access could not be recorded, every context counts as a peer of every other.
  void lose_track_of_peers() noexcept { peers_unknown_.store(true); }
  [[nodiscard]] bool peers_unknown() const { return peers_unknown_.load(); }

  enum class Health { good, failing, replaced };
  // Of the current context.
  static Health health(const Context& context) noexcept {
    std::uint64_t id = 0;
    if (probe(CU_STREAM_LEGACY, id) != CUDA_SUCCESS) return Health::failing;
    return id == context.legacy_id_ ? Health::good : Health::replaced;
  }

  // The current context if it is on `gpu`, or else any that is.
  [[nodiscard]] Context* any_on(const Gpu& gpu) const noexcept;

  // The first live context for which `test` holds.
  template <typename Test>
  Context* find_if(const Test& test) const {
    for (Context* context = first_.load(std::memory_order_acquire); context != nullptr;
         context = context->next_.load(std::memory_order_acquire)) {
      if (context->get() != nullptr && test(*context)) return context;
    }
    return nullptr;
  }

  template <typename Visit>
  void for_each_gpu(const Visit& visit) const {
    for (const auto& slot : gpus_) {
      if (Gpu* gpu = slot.load(std::memory_order_acquire); gpu != nullptr) visit(*gpu);
    }
  }

 private:
  static constexpr std::size_t most_gpus = 64;

  Context* learn_locked(CUcontext handle);
  Gpu* current_gpu();
  Context& unused_record(Gpu& gpu);

  Allocator& allocator_;
  std::atomic<Context*> first_{nullptr};
  std::array<std::atomic<Gpu*>, most_gpus> gpus_{};
  std::atomic<bool> peers_unknown_{false};
  std::mutex mutex_;
};

}  // namespace cudapool
