// Which process a report or a trace is of, and how much of its run it covers.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "allocator/base/bytes.hpp"

namespace cudapool {

inline double seconds_since_1970() {
  return std::chrono::duration<double>{std::chrono::system_clock::now().time_since_epoch()}.count();
}

struct Run {
  int pid = 0;
  std::string host;
  std::string user;
  std::optional<std::string> job;  // the scheduler's id
  std::string started;             // UTC, ISO 8601
  double updated = 0;              // when the figures were taken, in seconds since 1970
  std::optional<int> rank;
  std::optional<int> ranks;  // in the whole job
  std::vector<std::string> command;
  bool complete = false;     // the process has ended
  bool partial = false;      // the trace lacks the start or the end of its run
  Bytes unlisted_bytes = 0;  // live where the trace starts, and in none of the figures
};

}  // namespace cudapool
