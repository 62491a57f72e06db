// The file of a trace. Records gather in memory and are written with calls. A store into a mapped
// file would raise SIGBUS once someone had cut the file short, or its disk had filled.
#pragma once

#include "shim/platform/output_file.hpp"
#include "trace/writer.hpp"

namespace cudapool {

// The members keep errno. A failure is told on stderr, and ends the trace.
class TraceFile final : public SegmentStore {
 public:
  // Touches no file yet.
  explicit TraceFile(std::string_view pattern) : file_{pattern, "CUDAPOOL_TRACE"} {}

  char* renew(std::uint64_t slot, std::string_view header) noexcept override;
  // Writes the segment's new records, up to `end`, so that they outlive a kill.
  void save(const char* end) noexcept;

 private:
  template <class Work>
  void attempt(Work work) noexcept;
  void begin_segment(std::uint64_t slot, std::string_view header);
  void write_records(std::size_t end);
  void write_piece(std::size_t begin, std::size_t end);

  OutputFile file_;
  std::string segment_;
  off_t segment_offset_ = 0;
  off_t file_bytes_ = 0;
  std::size_t saved_bytes_ = 0;  // of the segment
  bool failed_ = false;
};

}  // namespace cudapool
