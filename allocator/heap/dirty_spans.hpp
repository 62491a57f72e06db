// The idle bytes of one chunk that must be cleared before a program gets them. No work on the GPU
// is using them, so they can be cleared at any time.
#pragma once

#include <map>

#include "allocator/heap/page_table.hpp"

namespace cudapool {

class DirtySpans {
 public:
  // Once the host has had no memory for a span, any byte may be dirty.
  [[nodiscard]] bool is_lost() const { return is_lost_; }

  // The first span with a byte in `within`, whole. Empty if there is none.
  [[nodiscard]] Span first_in(Span within) const noexcept;
  void add(Span span) noexcept;
  void remove(Span span) noexcept;
  // The pages under `span` are now those of `other` from `offset` on.
  void move(Span span, DirtySpans& other, Bytes offset) noexcept;

 private:
  void insert(Span span) noexcept;

  std::map<Bytes, Bytes> begins_;  // by end; no two spans touch
  bool is_lost_ = false;
};

}  // namespace cudapool
