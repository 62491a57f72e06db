// Chunks, from the driver.
#pragma once

#include "shim/driver/context_handle.hpp"

namespace cudapool {

// Plain, pinned or managed memory of one context.
class ContextBacking final : public Backing {
 public:
  ContextBacking(ContextHandle& context, Kind kind, unsigned flags)
      : context_{context}, kind_{kind}, flags_{flags} {}

  [[nodiscard]] ContextHandle& context() const { return context_; }
  Grant acquire(Bytes bytes) override;
  bool release(Address address, bool may_wait) override;

 private:
  bool release_aside(Address address);

  ContextHandle& context_;
  Kind kind_;
  unsigned flags_;
};

}  // namespace cudapool
