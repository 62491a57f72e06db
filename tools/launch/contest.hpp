// Runs one program many times over, bare and with several settings, taking turns.
#pragma once

#include "allocator/options/options.hpp"
#include "tools/launch/launch.hpp"
#include "tools/launch/output_print.hpp"
#include "tools/launch/timing_verdict.hpp"

namespace cudapool {

struct Contestant {
  std::string name;
  std::string setting{};  // as VARIABLE=VALUE, beyond those that the user gave
  std::string risk{};
  Timings timings{};
  std::vector<OutputPrint> outputs{};
  Report figures{};       // of its last run
  std::string failure{};  // how a run ended, after which there were no more
};

struct Contest {
  Contestant bare{"bare"};
  Contestant pooled{"pooled"};
  std::vector<Contestant> others;  // the settings that might help this program
};

struct ContestPlan {
  std::vector<std::string> command;
  Environment settings;
  Options options;  // that those make
  int runs = 0;
  bool tries_others = false;
};

// Throws if the program fails bare, or with the user's own settings.
Contest run_contest(const ContestPlan& plan);

}  // namespace cudapool
