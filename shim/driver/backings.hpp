// Chunks, from the driver.
#pragma once

#include "shim/driver/clearer.hpp"

namespace cudapool {

// Plain, pinned or managed memory of one context.
class ContextBacking final : public Backing {
 public:
  ContextBacking(ContextHandle& context, Clearer& clearer, Kind kind, unsigned flags)
      : context_{context}, clearer_{clearer}, kind_{kind}, flags_{flags} {}

  [[nodiscard]] ContextHandle& context() const { return context_; }
  Grant acquire(Bytes bytes) override;
  bool release(Address address, bool may_wait) override;

 private:
  bool release_aside(Address address);

  ContextHandle& context_;
  Clearer& clearer_;
  Kind kind_;
  unsigned flags_;
};

}  // namespace cudapool
