// The file of a trace. One segment at a time is mapped, so what is written outlives a kill.
#pragma once

#include "report/trace/writer.hpp"
#include "shim/platform/output_file.hpp"

namespace cudapool {

class TraceFile final : public SegmentStore {
 public:
  // Touches no file yet.
  explicit TraceFile(std::string_view pattern) : file_{pattern, "CUDAPOOL_TRACE"} {}
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;
  ~TraceFile() override;

  // Keeps errno. A failure is told on stderr.
  char* renew(std::uint64_t slot, std::string_view header) noexcept override;

 private:
  void map(std::uint64_t slot, std::string_view header);
  void unmap() noexcept;

  OutputFile file_;
  std::string blank_;
  char* mapped_ = nullptr;
};

}  // namespace cudapool
