// Puts records into a ring of segments.
#pragma once

#include "trace/format.hpp"

namespace cudapool {

class SegmentStore {
 public:
  virtual ~SegmentStore() = default;
  // The segment at `slot`, to write into: `header`, then zeros. Null ends the trace for good.
  virtual char* renew(std::uint64_t slot, std::string_view header) noexcept = 0;
};

// Not thread-safe.
class TraceWriter {
 public:
  TraceWriter(SegmentStore& store, Bytes limit)
      : store_{store}, slots_{limit / trace_format::segment_bytes} {}

  void write(const Event& event) noexcept {
    if (!has_room(trace_format::longest_event)) [[unlikely]] {
      return;
    }
    commit(static_cast<char>(event.action), coder_.encode(next_ + 1, event));
  }
  void write(trace_format::Text type, std::string_view text) noexcept;

  // Of the records in the latest segment. Null if there is none.
  [[nodiscard]] const char* end_of_records() const { return next_; }
  [[nodiscard]] std::uint64_t slots() const { return slots_; }
  [[nodiscard]] std::uint64_t segments_begun() const { return segments_; }
  [[nodiscard]] bool stopped() const { return stopped_; }

 private:
  bool has_room(Bytes bytes) noexcept {
    return static_cast<Bytes>(end_ - next_) >= bytes || begin_segment();
  }
  bool begin_segment() noexcept;

  void commit(char type, char* end) noexcept {
    *next_ = type;
    next_ = end;
  }

  char* next_ = nullptr;
  char* end_ = nullptr;
  SegmentStore& store_;
  const std::uint64_t slots_;
  std::uint64_t segments_ = 0;
  bool stopped_ = false;
  trace_format::EventCoder coder_;
};

}  // namespace cudapool
