// This process's latest report, where `cudapool top`, `report --pid` and `run` can read it. It is a
// memory file, so it leaves nothing behind however the process ends.
#pragma once

#include "report/model/report.hpp"
#include "shim/platform/descriptor.hpp"

namespace cudapool {

class LiveFigures {
 public:
  // Where the system refuses a memory file, the process runs on without one.
  LiveFigures();
  LiveFigures(const LiveFigures&) = delete;
  LiveFigures& operator=(const LiveFigures&) = delete;
  ~LiveFigures();

  void publish(Report report);

 private:
  void map_page();
  void hand_to_launcher() const;

  pid_t owner_;
  Descriptor file_;
  char* page_ = nullptr;
  std::uint64_t published_ = 0;
};

}  // namespace cudapool
