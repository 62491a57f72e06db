// Which pages of a range are mapped, in what handles, and when each was last in use.
#pragma once

#include <algorithm>
#include <vector>

#include "allocator/upstream/backing.hpp"

namespace cudapool {

// Offsets in a chunk.
struct Span {
  Bytes begin = 0;
  Bytes end = 0;

  [[nodiscard]] Bytes size() const { return end - begin; }
  [[nodiscard]] bool empty() const { return end == begin; }
  [[nodiscard]] Span within(Span bounds) const {
    const Span part{std::max(begin, bounds.begin), std::min(end, bounds.end)};
    return part.begin < part.end ? part : Span{};
  }
  // The least span that covers both.
  [[nodiscard]] Span joined(Span other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
};

class PageTable {
 public:
  // Throws std::bad_alloc.
  explicit PageTable(Bytes bytes)
      : marks_(bytes / page_bytes + 1, Mark::unmapped), used_ms_(bytes / page_bytes) {}

  void map(Span span, Bytes handle_bytes, std::int64_t now_ms) {
    for (Bytes offset = span.begin; offset < span.end; offset += page_bytes) {
      const bool is_first = (offset - span.begin) % handle_bytes == 0;
      marks_[offset / page_bytes] = is_first ? Mark::first_of_handle : Mark::rest_of_handle;
    }
    extent_ = std::max(extent_, span.end);
    note_use(span, now_ms);
  }
  void unmap(Span span) {
    std::fill_n(&marks_[span.begin / page_bytes], span.size() / page_bytes, Mark::unmapped);
  }
  void note_use(Span span, std::int64_t now_ms) {
    const Bytes first = span.begin / page_bytes;
    std::fill_n(&used_ms_[first], (span.end - 1) / page_bytes - first + 1,
                static_cast<std::uint32_t>(now_ms));
  }

  // The handles that lie wholly in a span that is mapped.
  [[nodiscard]] Span handles_in(Span span) const {
    Span whole{round_up(span.begin, page_bytes), round_down(span.end, page_bytes)};
    while (mark_at(whole.begin) == Mark::rest_of_handle) whole.begin += page_bytes;
    while (mark_at(whole.end) == Mark::rest_of_handle) whole.end -= page_bytes;
    return whole.begin < whole.end ? whole : Span{};
  }
  [[nodiscard]] Span handle_ending_at(Bytes end) const {
    Bytes begin = end - page_bytes;
    while (mark_at(begin) == Mark::rest_of_handle) begin -= page_bytes;
    return {begin, end};
  }
  // For whole pages. Times are kept modulo 49 days, so `ms` must not be that long ago.
  [[nodiscard]] bool unused_after(Span span, std::int64_t ms) const {
    const auto* first = &used_ms_[span.begin / page_bytes];
    return std::all_of(first, first + span.size() / page_bytes, [ms](std::uint32_t used_ms) {
      return static_cast<std::int32_t>(static_cast<std::uint32_t>(ms) - used_ms) >= 0;
    });
  }

  // The first run of mapped pages from `offset` on. Empty if there is none.
  [[nodiscard]] Span mapped_from(Bytes offset) const {
    while (offset < extent_ && mark_at(offset) == Mark::unmapped) offset += page_bytes;
    Bytes end = offset;
    while (mark_at(end) != Mark::unmapped) end += page_bytes;
    return {offset, end};
  }

 private:
  enum class Mark : std::uint8_t { unmapped, first_of_handle, rest_of_handle };

  [[nodiscard]] Mark mark_at(Bytes offset) const { return marks_[offset / page_bytes]; }

  std::vector<Mark> marks_;  // and one past the end
  std::vector<std::uint32_t> used_ms_;
  Bytes extent_ = 0;  // nothing beyond was ever mapped
};

}  // namespace cudapool
