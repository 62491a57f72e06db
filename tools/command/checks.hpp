// --fail-on-leak and --fail-on-growth, which `run` and `report` share.
#pragma once

#include "tools/command/subcommand.hpp"
#include "tools/merge/job.hpp"

namespace cudapool {

// Adds the two flags.
std::vector<Flag> with_check_flags(std::vector<Flag> flags);

class Checks {
 public:
  explicit Checks(const Arguments& arguments)
      : leak_{arguments.size("--fail-on-leak")}, growth_{arguments.size("--fail-on-growth")} {}

  [[nodiscard]] bool are_wanted() const { return leak_ || growth_; }
  // `gap` says what the job's reports lack, if anything. `base` is an earlier run, whose faults
  // are excused. Each failure is told with its reason.
  [[nodiscard]] bool pass(const Job& job, const std::string& gap, const Report& base = {}) const;

 private:
  std::optional<Bytes> leak_;
  std::optional<Bytes> growth_;
};

}  // namespace cudapool
