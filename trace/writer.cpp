#include "trace/writer.hpp"

#include <algorithm>

namespace cudapool {

void TraceWriter::write(trace_format::Text type, std::string_view text) noexcept {
  if (!has_room(1 + trace_format::longest_number + text.size())) return;
  char* const body = trace_format::put_number(next_ + 1, text.size());
  commit(static_cast<char>(type), std::copy(text.begin(), text.end(), body));
}

bool TraceWriter::begin_segment() noexcept {
  next_ = end_ = nullptr;
  if (stopped_) return false;
  const auto header = trace_format::segment_header(segments_);
  char* const segment = store_.renew(segments_ % slots_, {header.data(), header.size()});
  stopped_ = segment == nullptr;
  if (stopped_) return false;
  ++segments_;
  coder_ = {};
  next_ = segment + header.size();
  end_ = segment + trace_format::segment_bytes;
  return true;
}

}  // namespace cudapool
