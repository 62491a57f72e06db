// The one observer that the allocator and the hooks tell what happened. It passes each event on to
// the call sites, the recorder and the reporter.
#pragma once

#include "shim/observe/recorder.hpp"
#include "shim/observe/reporter.hpp"
#include "shim/observe/sites.hpp"

namespace cudapool {

class Observers final : public Observer {
 public:
  // `gather` is the reporter's.
  Observers(Allocator& allocator, std::function<Report(bool complete)> gather);

  [[nodiscard]] Reporter& reporter() { return reporter_; }
  void add_to(Report& report) { sites_.add_to(report); }

  // From the hooks, with no lock of the allocator held.

  // Before an allocation that may be the first.
  void allocating() noexcept { record(&Recorder::begin); }
  // From the first allocation on, the process leaves a report however soon it is killed. Its block
  // has no site yet, so the program doesn't wait for symbols.
  void allocation_ended() noexcept {
    if (!has_allocated_.load() && !has_allocated_.exchange(true)) reporter_.save_now();
  }
  // Before the program has the block. `holder` differs from the source that was asked if the block
  // is in the other kind's reserve, or has spilled. `grew` if it took memory from the driver.
  void allocated(const Source& asked, const Source& holder, const Request& request, Address address,
                 bool grew) noexcept {
    const SiteId site = holder.is_spill() ? sites_.spilled(holder, address, request.bytes)
                                          : sites_.allocated(holder, address, request.bytes, grew);
    record(&Recorder::allocated, asked, request, address, site);
    if (grew && !asked.traits().on_host()) card_changed(asked.device);
  }
  // For a block of a kind that is no pool's. One that only grows has its `site` already, and one
  // that is not `routine` is always given one.
  SiteId made(const Source& source, Address address, Bytes bytes, SiteId site,
              bool routine) noexcept;
  // A framework has handed out a block of its cache, or has no room for one.
  void tensor_made(Source& source, Address address, Bytes bytes) noexcept;
  void tensor_failed(const Source& source, Bytes bytes) noexcept;
  // A measured source holds more or less of the card.
  void resized(const Source& source) noexcept;
  // After the card's accounts have grown, or its meter has been read.
  void card_changed(Device& device) noexcept;
  void freed(const Source& source, const Record& record) noexcept { sites_.freed(source, record); }
  void failed(const Source& source, const Request& request) noexcept;
  // The driver has called the pointer invalid.
  void refused_free(Address address) noexcept { sites_.refused_free(address); }
  // A copy or a memset from that address leaves its block.
  void refused_copy(Address address) noexcept { sites_.refused_copy(address); }
  void synchronized(StreamId stream) noexcept;
  void queried(const Device& device) noexcept;
  // Some other call ran out of memory, and `refusals` more times while room was made for it.
  void squeezed(const Device& device, std::uint64_t refusals) noexcept;
  void trimmed(const Source& source, const Reclaimer::Goal& goal) noexcept;
  void reserved(const Source& source, Bytes bytes) noexcept;

  // From housekeeping, in this order. The second makes the allocator tick.
  void before_tick() noexcept { sites_.tick(); }
  void tick(std::chrono::milliseconds since_start) noexcept;
  void after_tick() noexcept;
  void finish() noexcept;

  // From the allocator.
  void opened(StreamId stream, StreamId context, const NativeStream& native) noexcept override;
  void stepped(Step step, StreamId stream) noexcept override;
  void pointed(Point point) noexcept override;
  void followed(StreamId stream, Point point) noexcept override;
  void keeping(const Source& source, Bytes bytes) noexcept override;
  void freeing(Address address, StreamId stream) noexcept override;
  void observed(Device& device, Bytes free) noexcept override;
  void granted(const Source& source) noexcept override;
  void refused(const Source& source, bool by_its_pool) noexcept override;
  void added(Device& device, Usage usage) noexcept override;
  void dropping(const Source& source) noexcept override;
  void peak(Device& device, Kind kind) noexcept override;
  void freed_unseen(const Source& source, const Record& record) noexcept override;
  void neighbours_gave(Device& device, Bytes bytes) noexcept override;
  void reserve_failed(Device& device, Bytes bytes) noexcept override;

 private:
  template <typename Member, typename... Arguments>
  void record(Member member, Arguments&&... arguments) noexcept {
    if (recorder_ != nullptr) [[unlikely]] {
      (*recorder_.*member)(std::forward<Arguments>(arguments)...);
    }
  }

  Allocator& allocator_;
  Sites sites_;
  Reporter reporter_;
  std::atomic<bool> has_allocated_{false};
  std::unique_ptr<Recorder> recorder_;  // null unless CUDAPOOL_TRACE is set
};

}  // namespace cudapool
