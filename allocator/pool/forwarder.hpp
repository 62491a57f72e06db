// Passes a request on to the driver, and counts its block like any other.
#pragma once

#include "allocator/ledger/holdings.hpp"
#include "allocator/pool/survey.hpp"

namespace cudapool {

// Makes the program's own call on the driver.
using Direct = std::function<Grant()>;

class Forwarder {
 public:
  Forwarder(Services& services, Survey& survey) : services_{services}, survey_{survey} {}

  [[nodiscard]] Holdings& holdings() { return holdings_; }

  // One try.
  Grant forward(Source& source, const Request& request, const Direct& direct) noexcept;
  // The driver has freed the block, whose entry has been taken from the holdings.
  void freed(const Holdings::Taken& block, StreamId stream) noexcept;
  // The driver has just handed out this range, so whatever is on record there was freed unseen.
  void forget_all_in(Address begin, Bytes bytes) noexcept;
  // The source's context has ended.
  void drop(const Source& source) noexcept;

 private:
  static void close_books(const Holdings::Entry& entry, bool freed) noexcept;

  Services& services_;
  Survey& survey_;
  Holdings holdings_;
};

}  // namespace cudapool
