// Writes a replay in the format of another viewer.
#pragma once

#include <ostream>

#include "allocator/trace/replay.hpp"

namespace cudapool {

class Exporter : public ReplayObserver {
 public:
  // Completes the file, and returns what the user should know of it.
  virtual std::vector<std::string> finish() = 0;
};

// `facts` are those of the whole trace, sites included.
std::unique_ptr<Exporter> export_to_torch(const TraceFacts& facts, std::ostream& out);
std::unique_ptr<Exporter> export_to_perfetto(const TraceFacts& facts, std::ostream& out);

}  // namespace cudapool
