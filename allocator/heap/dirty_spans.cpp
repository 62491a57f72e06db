#include "allocator/heap/dirty_spans.hpp"

#include <new>

namespace cudapool {

Span DirtySpans::first_in(Span within) const noexcept {
  const auto first = begins_.upper_bound(within.begin);
  if (first == begins_.end() || first->second >= within.end) return {};
  return {first->second, first->first};
}

void DirtySpans::insert(Span span) noexcept try {
  begins_[span.end] = span.begin;
} catch (const std::bad_alloc&) {
  is_lost_ = true;
}

void DirtySpans::add(Span span) noexcept {
  if (span.empty()) return;
  auto next = begins_.lower_bound(span.begin);
  for (; next != begins_.end() && next->second <= span.end; next = begins_.erase(next)) {
    span = span.joined({next->second, next->first});
  }
  insert(span);
}

void DirtySpans::remove(Span span) noexcept {
  for (Span found = first_in(span); !found.empty(); found = first_in(span)) {
    begins_.erase(found.end);
    if (found.begin < span.begin) insert({found.begin, span.begin});
    if (found.end > span.end) insert({span.end, found.end});
  }
}

void DirtySpans::move(Span span, DirtySpans& other, Bytes offset) noexcept {
  for (Span part; !(part = first_in(span).within(span)).empty(); remove(part)) {
    other.add({part.begin - span.begin + offset, part.end - span.begin + offset});
  }
  other.is_lost_ = other.is_lost_ || is_lost_;
}

}  // namespace cudapool
