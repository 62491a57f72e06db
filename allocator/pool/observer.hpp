// What the allocator tells of itself, to a trace and to a profiler. Each call does nothing unless
// it is overridden.
#pragma once

#include "allocator/heap/block.hpp"
#include "allocator/streams/observer.hpp"
#include "allocator/upstream/card.hpp"
#include "allocator/upstream/kind.hpp"

namespace cudapool {

class Device;
struct Source;

// Hears the driver's answers and the order of the frees, which a replay needs to decide alike.
class Observer : public StreamObserver {
 public:
  // These may come with a lock held, so they must not call the allocator.

  // Before a block can be handed out again. `stream` is none for a plain free. This is on the hot
  // path, so it comes only if `hears_of_frees` is set.
  virtual void freeing(Address /*address*/, StreamId /*stream*/) noexcept {}
  // The driver has this much free.
  virtual void observed(Device& /*device*/, Bytes /*free*/) noexcept {}
  // The driver has let the card's budget hold what it now does.
  virtual void granted(const Source& /*source*/) noexcept {}
  // The driver ran out of memory, and the budget still counts the request. Its own async pool may
  // have room where the card has none for pages, or the other way round.
  virtual void refused(const Source& /*source*/, bool /*by_its_pool*/) noexcept {}

  // These come with no lock held.

  virtual void added(Device& /*device*/, Usage /*usage*/) noexcept {}
  // The source's context has ended.
  virtual void dropping(const Source& /*source*/) noexcept {}
  virtual void neighbours_gave(Device& /*device*/, Bytes /*bytes*/) noexcept {}
  // The pool has a new release threshold.
  virtual void keeping(const Source& /*source*/, Bytes /*bytes*/) noexcept {}

  bool hears_of_frees = false;
};

// Hears what no caller of the allocator can see of its blocks. No lock is held.
class BlockWatcher {
 public:
  virtual ~BlockWatcher() = default;

  // The live bytes of the source's account are at a new peak, which the next change may end.
  virtual void peak_ending(const Source& /*source*/) noexcept {}
  // The source's context has ended. Its blocks are still on record.
  virtual void dropping(const Source& /*source*/) noexcept {}
  // The block turns out to have been freed by a call that no hook saw.
  virtual void freed_unseen(const Source& /*source*/, const Record& /*record*/) noexcept {}
};

}  // namespace cudapool
