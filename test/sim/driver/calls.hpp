// Counts calls, and fails one on demand.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "test/sim/driver_api.hpp"

namespace cudapool::sim {

// The version that brought a symbol of the driver.
int version_of(std::string_view symbol);

class Calls {
 public:
  // `symbol` is a literal. Anything but success is to be returned in place of running the call.
  CUresult admit(const char* symbol, int driver_version);

  std::uint64_t count(const char* name) const;
  void reset() { records_.clear(); }
  void arm(const char* name, std::uint64_t nth, CUresult code);
  const char* struck() const { return struck_; }
  // A line "name count" for each call that was made.
  void write(const std::string& path) const;

 private:
  struct Record {
    std::uint64_t count;
    int version;
  };

  std::unordered_map<const char*, Record> records_;
  std::string target_;  // Empty for any call.
  std::uint64_t countdown_ = 0;
  CUresult code_ = CUDA_SUCCESS;
  const char* struck_ = nullptr;
};

}  // namespace cudapool::sim
