// All that is reported about one process. json_fields.hpp gives each field its key.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "allocator/ledger/figures.hpp"

namespace cudapool {

struct PoolReport {
  int device = 0;
  std::string gpu_name;
  std::string gpu_uuid;
  Figures figures;
};

struct Frame {
  std::string function;  // empty if unknown, as is the file
  std::string file;
  int line = 0;
  std::string module;
  std::uint64_t offset = 0;
};

struct Leak {
  Bytes bytes = 0;
  std::uint64_t blocks = 0;
  bool growing = false;
  std::vector<Frame> frames;  // innermost first
};

struct Report {
  bool complete = false;
  int pid = 0;
  std::string host;
  std::optional<int> rank;
  std::optional<int> ranks;  // in the whole job
  std::vector<std::string> command;
  std::string settings;
  std::string replay_of;           // the format of the trace; empty for a live run
  std::vector<std::string> notes;  // what a partial trace leaves out
  bool watching_only = false;      // nothing was pooled
  double seconds = 0;
  double allocating_seconds = 0;
  double waiting_seconds = 0;  // for the GPU, in frees
  std::vector<PoolReport> pools;
  std::vector<Leak> leaks;  // largest first
  std::vector<std::string> advice;
};

}  // namespace cudapool
