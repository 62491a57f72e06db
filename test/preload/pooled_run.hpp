// A case runs its scenario in a child, with settings of its own, and then reads the child's report.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "test/conformance/rig/streams.hpp"
#include "test/sim/cudasim.h"

namespace cudapool::preload {

using namespace conformance;

constexpr std::size_t GiB = 1024 * MiB;

// True in the child, where the case plays its scenario and returns.
bool in_scenario();

// A value that the test's environment must have.
std::string variable(const char* name);

// Allocates and frees one block at a time.
void churn(Kind kind, std::size_t size, int times);

class PooledRun {
 public:
  // Runs `command`, or else the running case's scenario, to its end.
  explicit PooledRun(std::vector<std::string> settings = {}, std::vector<std::string> command = {});

  // A figure of the JSON report, summed over the pools of that kind.
  std::uint64_t figure(const std::string& kind, const char* name) const;
  // How many sites its list of leaks has.
  std::size_t leaks() const;
  // The lines that the library printed.
  const std::vector<std::string>& messages() const { return messages_; }
  // Whether it printed just one, with these words in it.
  bool mentions(const char* words) const;
  // A part of the JSON report, as text.
  std::string part(const char* key) const;

 private:
  std::string report_;
  std::vector<std::string> messages_;
};

}  // namespace cudapool::preload
