// cudapool replay
#include "profile/findings/units.hpp"
#include "report/json/json.hpp"
#include "tools/command/trace_input.hpp"
#include "tools/terminal/terminal.hpp"

namespace cudapool {
namespace {

int show_replay(const Arguments& arguments) {
  const std::string& path = arguments.operands.front();
  const Replayed replayed = naming_file(path, [&] { return replay_file(path, arguments); });
  print(stdout, arguments.has("--json") ? to_json(replayed.report)
                                        : to_text(replayed.report, style_for(stdout)));
  if (replayed.new_failures != 0) {
    tell(counted(replayed.new_failures, "allocation") +
         " that the program had would fail; `cudapool tune` finds the smallest card");
  }
  return 0;
}

}  // namespace

Subcommand replay_subcommand() {
  return {
      "replay",
      "Run a trace through the allocator, with no GPU",
      {Operands::Count::one, "TRACE", "From CUDAPOOL_TRACE, RMM's CSV log or a PyTorch snapshot"},
      with_replay_flags({{"--json", "", "Print JSON."}}),
      "A setting that no flag gives is that of the recorded run.\n\n"
      "Examples:\n"
      "  cudapool replay run.trace\n"
      "  cudapool replay run.trace --limit 8G --cache 512M\n"
      "  cudapool replay rmm_log.csv --pools none --json",
      show_replay};
}

}  // namespace cudapool
