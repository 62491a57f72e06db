// A trace named on the command line.
#pragma once

#include <chrono>

#include "tools/command/subcommand.hpp"
#include "tools/replay/replay.hpp"

namespace cudapool {

// One line on stderr that is rewritten, if that is a terminal and the work is long.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void show(const std::string& work, double share);

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point next_ = Clock::now() + std::chrono::milliseconds{400};
  bool shown_ = false;
};

// `own`, and then a flag for each option that changes a replay.
std::vector<Flag> with_replay_flags(std::vector<Flag> own);
// The recorded settings, with the flags laid over them. --limit sets the card's size.
ReplaySetup replay_setup(const TraceFacts& facts, const Arguments& arguments);

// Opens and replays it, and shows the progress. What it throws doesn't name the path.
Replayed replay_file(const std::string& path, const Arguments& arguments = {},
                     ReplayObserver* observer = nullptr);
Replayed replay_with_progress(TraceReader& trace, const Arguments& arguments,
                              ReplayObserver* observer);

// Puts the path in front of what `work` throws, unless that is a UsageError.
template <typename Work>
auto naming_file(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const UsageError&) {
    throw;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(path + ": " + error.what());
  }
}

}  // namespace cudapool
