// Chunks, from the driver.
#pragma once

#include "shim/driver/context_handle.hpp"

namespace cudapool {

// Plain or pinned memory of one context.
class ContextBacking final : public Backing {
 public:
  ContextBacking(ContextHandle& context, Kind kind, unsigned flags)
      : context_{context}, kind_{kind}, flags_{flags} {}

  [[nodiscard]] ContextHandle& context() const { return context_; }
  Grant acquire(Bytes bytes, const NativeStream* stream) override;
  bool release(Address address, const NativeStream* stream, bool may_wait) override;

 private:
  bool release_aside(Address address);

  ContextHandle& context_;
  Kind kind_;
  unsigned flags_;
};

// Memory of a device's default pool, which belongs to no context.
class DefaultPoolBacking final : public Backing {
 public:
  explicit DefaultPoolBacking(CUmemoryPool pool) : pool_{pool} {}

  Grant acquire(Bytes bytes, const NativeStream* stream) override;
  bool release(Address address, const NativeStream* stream, bool may_wait) override;

 private:
  CUmemoryPool pool_;
};

}  // namespace cudapool
