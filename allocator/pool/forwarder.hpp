// Passes a request on to the driver, and counts its block like any other.
#pragma once

#include "allocator/ledger/holdings.hpp"
#include "allocator/pool/source.hpp"

namespace cudapool {

// Makes the program's own call on the driver.
using Direct = std::function<Grant()>;

class Forwarder {
 public:
  explicit Forwarder(Services& services) : services_{services} {}

  [[nodiscard]] Holdings& holdings() { return holdings_; }

  // One try.
  Grant forward(Source& source, const Request& request, const Direct& direct) noexcept;
  // Counts a block of a measured kind. False if the host is out of memory.
  bool hold(Source& source, Address address, Bytes bytes) noexcept;
  // A measured source has taken that much more of the card, or given it back.
  static void resize(Source& source, std::int64_t change) noexcept;
  // A range that no pointer lies in, to stand for what the program knows only by a handle.
  Address invent_address(Bytes bytes) noexcept {
    return Address{next_invented_.fetch_add(bytes + 1, std::memory_order_relaxed)};
  }

  // The driver has freed the block, whose entry has been taken from the holdings.
  void freed(const Holdings::Taken& block, StreamId stream) noexcept;
  // The driver has just handed out this range, so whatever is on record there was freed unseen.
  void forget_all_in(Address begin, Bytes bytes) noexcept;
  // The source's context has ended.
  void drop(Source& source) noexcept;

 private:
  bool open_books(Source& source, Address address, const Request& request) noexcept;
  static void close_books(const Holdings::Entry& entry, bool freed) noexcept;

  Services& services_;
  Holdings holdings_;
  std::atomic<std::uint64_t> next_invented_{std::uint64_t{1} << 62U};
};

}  // namespace cudapool
