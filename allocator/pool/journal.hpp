// What a trace needs to know that only the allocator sees in the right order.
#pragma once

#include <string>

#include "allocator/streams/journal.hpp"
#include "allocator/upstream/backing.hpp"
#include "allocator/upstream/card.hpp"
#include "allocator/upstream/kind.hpp"

namespace cudapool {

class Device;
class Pool;

class Journal : public StreamJournal {
 public:
  // Before a pooled block can be handed out again. `stream` is none for a plain free.
  virtual void freed(Address address, StreamId stream) noexcept = 0;
  virtual void met_gpu(int device, const std::string& name, const std::string& uuid,
                       Usage usage) noexcept = 0;
  // The driver has this much free.
  virtual void observed(Device& device, Bytes free) noexcept = 0;
  // The driver has let the card's budget hold what it now does.
  virtual void granted(const Pool& pool) noexcept = 0;
  // The driver ran out of memory, and the pool's budget still counts the request.
  virtual void refused(const Pool& pool) noexcept = 0;
  virtual void dropped(const Pool& pool) noexcept = 0;
};

}  // namespace cudapool
