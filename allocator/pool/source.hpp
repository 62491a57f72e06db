// What a program allocates from: one kind of memory on one GPU, in one context if it has one.
#pragma once

#include "allocator/pool/device.hpp"
#include "allocator/upstream/backing.hpp"

namespace cudapool {

class Pool;
class Spill;

struct Request {
  Bytes bytes = 0;
  StreamId stream = StreamId::none;  // async requests only
  bool own_pool = false;             // from a memory pool that the program made
  bool unpooled = false;             // only the driver may serve it
  bool spills_later = false;         // its caller has a cache to empty, and will ask again
};

enum class Asker : std::uint8_t { pool, program, own_pool };

struct Source {
  [[nodiscard]] const KindTraits& traits() const { return traits_of(kind); }
  [[nodiscard]] bool is_spill() const { return stands_in_for != nullptr; }
  // The source that the program asked.
  [[nodiscard]] const Source& asked() const { return is_spill() ? *stands_in_for : *this; }
  [[nodiscard]] bool pools(const Request& request) const {
    return pool != nullptr && !request.unpooled && request.bytes != 0 &&
           request.bytes <= budget.total();
  }
  // Anything that may end a peak, or change the pools' shape at one, calls this first.
  void before_peak_ends() const noexcept {
    if (account.peak_unrecorded()) device.watcher().peak_ending(*this);
  }

  // Makes a call that asks the driver for memory, which the budget counts already. Where the
  // driver's idle pages leave no room under the limit, that counts as its refusal, which a trace
  // records. But they may be the very pages that a program's own pool is about to use.
  template <typename Call>
  Grant ask_driver(Observer& observer, Asker asker, const Call& call) {
    const bool is_bound = traits().limited && !is_spill() && asker != Asker::own_pool;
    const auto start = device.card().now();
    const Grant grant = is_bound && budget.is_over_limit() ? Grant{Status::out_of_memory} : call();
    account.add_acquiring_time((device.card().now() - start).count());
    if (is_spill()) return grant;
    if (grant.status == Status::out_of_memory)
      observer.refused(*this, asker != Asker::pool && traits().stream_ordered);
    if (grant.status != Status::ok) return grant;
    if (!traits().on_host()) observer.granted(*this);
    return grant;
  }

  // Makes a call that gives memory back.
  template <typename Call>
  bool tell_driver(const Call& call) {
    const auto start = device.card().now();
    const bool is_done = call();
    account.add_driver_time((device.card().now() - start).count());
    return is_done;
  }

  Device& device;
  const Kind kind;
  const std::uint32_t number;
  Account& account;
  Budget& budget;
  std::atomic<StreamId> context;  // none for async memory, and between contexts
  const Backings backings;
  Pool* pool = nullptr;            // null if its blocks are only counted
  std::atomic<Bytes> measured{0};  // what it holds of the card, if its kind is measured
  Spill* spill = nullptr;          // null unless its blocks may spill
  const Source* stands_in_for = nullptr;
};

}  // namespace cudapool
