// Writes a replay in the format of another viewer.
#pragma once

#include <ostream>

#include "tools/replay/replay.hpp"

namespace cudapool {

class Exporter : public ReplayObserver {
 public:
  // Completes the file, and returns what the user should know of it.
  virtual std::vector<std::string> finish() = 0;
};

// `facts` are those of the whole trace, sites included.
std::unique_ptr<Exporter> export_to_torch(const TraceFacts& facts, std::ostream& out);
std::unique_ptr<Exporter> export_to_perfetto(const TraceFacts& facts, std::ostream& out);

// Whether a file starts as export_to_torch's do. Python's pickler puts a frame or a memo there.
inline bool is_torch_export(std::string_view start) { return start.starts_with("\x80\x04}(X"); }

}  // namespace cudapool
