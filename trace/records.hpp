// The records of a trace file, oldest first.
#pragma once

#include <streambuf>
#include <vector>

#include "trace/format.hpp"

namespace cudapool::trace_format {

struct AnyRecord {
  bool is_event = false;
  Event event;
  Text type = Text::finish;
  std::string_view text;  // valid until the next record is read
};

// A copy goes on from the same place.
class Records {
 public:
  // The stream can seek, and outlives this.
  explicit Records(std::streambuf& file);

  // False at the end, or at a last record that is not whole. Throws std::runtime_error.
  bool next(AnyRecord& record);
  [[nodiscard]] bool starts_mid_run() const { return first_sequence_ != 0; }
  [[nodiscard]] double share_read() const;

 private:
  [[nodiscard]] std::string read_at(std::uint64_t slot, Bytes bytes) const;
  bool load_segment();
  void decode(AnyRecord& record);

  std::streambuf* file_;
  std::uint64_t slots_ = 0;
  std::uint64_t first_sequence_ = 0;
  std::uint64_t loaded_ = 0;
  std::uint64_t slot_ = 0;
  std::string segment_;
  std::size_t offset_ = 0;
  EventCoder coder_;
};

}  // namespace cudapool::trace_format
