#include "tools/command/trace_input.hpp"

#include "tools/command/option_flags.hpp"
#include "tools/terminal/terminal.hpp"

namespace cudapool {

ProgressLine::~ProgressLine() {
  if (shown_) static_cast<void>(std::fputs("\r\033[K", stderr));
}

void ProgressLine::show(const std::string& work, double share) {
  if (Clock::now() < next_ || !is_terminal(stderr)) return;
  next_ = Clock::now() + std::chrono::milliseconds{100};
  shown_ = true;
  print(stderr, "\r" + work + ": " + std::to_string(static_cast<int>(share * 100)) + "%\033[K");
}

std::vector<Flag> with_replay_flags(std::vector<Flag> own) {
  own.push_back({"--limit", "SIZE",
                 "Replay on an empty card of this size. Default: the recorded card, or 80G if the "
                 "trace names none."});
  return with_option_flags(std::move(own), {"SIZE", "SPILL", "CACHE", "DECAY", "PINNED_CACHE",
                                            "ALIGNMENT", "POOLS", "BACKING", "FREE"});
}

ReplaySetup replay_setup(const TraceFacts& facts, const Arguments& arguments) {
  ReplaySetup setup;
  setup.options = options_from_flags(arguments, recorded_options(facts));
  setup.limit_is_card = arguments.has("--limit");
  return setup;
}

Replayed replay_file(const std::string& path, const Arguments& arguments,
                     ReplayObserver* observer) {
  // A bad flag is told before a bad file.
  options_from_flags(arguments);
  return replay_with_progress(*open_trace(path), arguments, observer);
}

Replayed replay_with_progress(TraceReader& trace, const Arguments& arguments,
                              ReplayObserver* observer) {
  ReplaySetup setup = replay_setup(trace.facts(), arguments);
  ProgressLine line;
  setup.progress = [&](double share) { line.show("Replaying", share); };
  return replay(trace, setup, observer);
}

}  // namespace cudapool
