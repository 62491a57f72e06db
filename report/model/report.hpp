// All that is reported about one process. report/json/json_fields.hpp gives each field its key.
#pragma once

#include "profile/findings/findings.hpp"
#include "profile/run/run.hpp"

namespace cudapool {

struct Report : Run, Findings {
  std::string settings;
  std::string replay_of;           // the format of the trace; empty for a live run
  std::vector<std::string> notes;  // what a partial trace leaves out, or why nothing is pooled
  bool watching_only = false;      // nothing was pooled
};

}  // namespace cudapool
