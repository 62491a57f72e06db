#include "shim/state/streams.hpp"

namespace cudapool {

KnownStream* Streams::find(CUstream handle) noexcept {
  if (!any()) return nullptr;
  if (KnownStream* stream = find_fast(handle); stream != nullptr) return stream;
  const StreamKey key = StreamKey::of(handle);
  const std::lock_guard guard{mutex_};
  const auto found = table_.find(key);
  return found != table_.end() ? found->second : nullptr;
}

KnownStream* Streams::learn(CUstream handle) noexcept try {
  if (probe(handle) != CUDA_SUCCESS) return nullptr;
  // Asking a default or a capturing stream for its id could invalidate a capture.
  unsigned long long driver_id = 0;
  if (driver().cuStreamGetId && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD &&
      !timeline_.capturing() && driver().cuStreamGetId(handle, &driver_id) != CUDA_SUCCESS) {
    return nullptr;
  }
  const StreamKey key = StreamKey::of(handle);
  if (KnownStream* known = find(handle); known != nullptr) {
    if (driver_id == 0 || known->driver_id == 0 || known->driver_id == driver_id) return known;
    // No hook saw the old stream end, and its handle now names another.
    timeline_.close(known->id, false);
    const std::lock_guard guard{mutex_};
    if (const auto found = table_.find(key); found != table_.end()) remove(found);
  }
  auto* owner = reinterpret_cast<CUcontext>(key.context);
  if (owner == nullptr && driver().cuStreamGetCtx(handle, &owner) != CUDA_SUCCESS) return nullptr;

  Context* context = contexts_.learn(owner);
  return context != nullptr ? add(key, *context, driver_id, ordering_of(handle)) : nullptr;
} catch (const std::bad_alloc&) {
  return nullptr;
}

// Taking a stream for a blocking one costs only time.
Ordering Streams::ordering_of(CUstream handle) const {
  if (handle == CU_STREAM_LEGACY) return Ordering::legacy;
  unsigned flags = CU_STREAM_DEFAULT;
  // The question could invalidate a capture.
  if (handle != CU_STREAM_PER_THREAD &&
      (timeline_.capturing() || driver().cuStreamGetFlags(handle, &flags) != CUDA_SUCCESS)) {
    return Ordering::blocking;
  }
  if ((flags & CU_STREAM_NON_BLOCKING) != 0) return Ordering::non_blocking;
  issued_work.note_blocking_stream();
  return Ordering::blocking;
}

KnownStream* Streams::add(const StreamKey& key, Context& context, std::uint64_t driver_id,
                          Ordering ordering) {
  const std::lock_guard guard{mutex_};
  if (!records_.reserve(1)) return nullptr;
  const auto [entry, fresh] = table_.try_emplace(key);
  if (!fresh) return entry->second;
  const NativeStream native{static_cast<ContextHandle*>(&context),
                            reinterpret_cast<void*>(key.handle), key.thread};
  const StreamId id = timeline_.open(native, context.timeline_id());
  if (id == StreamId::none) {
    table_.erase(entry);
    return nullptr;
  }

  KnownStream& stream = records_.take();
  stream.context = &context;
  stream.driver_id = driver_id;
  stream.id = id;
  stream.ordering = ordering;
  stream.follows_legacy.store(0);
  stream.key_context.store(key.context, std::memory_order_release);
  stream.key_thread.store(key.thread, std::memory_order_release);
  stream.handle.store(key.handle, std::memory_order_release);
  entry->second = &stream;
  any_.store(true);
  for (auto& way : index_[bucket(key)]) {
    if (way.load(std::memory_order_relaxed) != nullptr) continue;
    way.store(&stream, std::memory_order_release);
    break;
  }
  return &stream;
}

// The lock is held.
Streams::Table::iterator Streams::remove(Table::iterator entry) noexcept {
  KnownStream& stream = *entry->second;
  end_capture(stream);
  for (auto& way : index_[bucket(entry->first)]) {
    if (way.load(std::memory_order_relaxed) == &stream)
      way.store(nullptr, std::memory_order_release);
  }
  stream.handle.store(0, std::memory_order_release);
  records_.put(stream);
  return table_.erase(entry);
}

void Streams::forget(KnownStream& stream) noexcept {
  timeline_.close(stream.id);
  const std::lock_guard guard{mutex_};
  const auto found = table_.find({stream.handle, stream.key_context, stream.key_thread});
  if (found != table_.end()) remove(found);
}

void Streams::forget_own_per_thread() noexcept {
  const std::lock_guard guard{mutex_};
  for (auto entry = table_.begin(); entry != table_.end();) {
    const bool own = entry->first.thread == thread_number();
    if (own) timeline_.close(entry->second->id);
    entry = own ? remove(entry) : std::next(entry);
  }
}

void Streams::forget_all_of(const Context& context) noexcept {
  const std::lock_guard guard{mutex_};
  for (auto entry = table_.begin(); entry != table_.end();) {
    entry = entry->second->context == &context ? remove(entry) : std::next(entry);
  }
}

void Streams::end_capture(KnownStream& stream) noexcept {
  if (stream.began_capture.exchange(false)) timeline_.end_capture();
}

}  // namespace cudapool
