// cudapool export
#include "tools/command/output_guard.hpp"
#include "tools/command/output_stream.hpp"
#include "tools/command/trace_input.hpp"
#include "tools/export/exporter.hpp"
#include "tools/terminal/terminal.hpp"

namespace cudapool {
namespace {

// A trace's sites are known only at its end.
TraceFacts whole_facts(const std::string& path) {
  const std::unique_ptr<TraceReader> trace = open_trace(path);
  trace->look_ahead();
  ProgressLine line;
  Event event;
  for (std::uint64_t count = 0; trace->next(event); ++count) {
    if (count % 65536 == 0) line.show("Reading", trace->share_read());
  }
  return trace->facts();
}

int export_trace(const Arguments& arguments) {
  const auto viewer = arguments.value("--to");
  const auto output_path = arguments.value("--output");
  if (viewer != "torch" && viewer != "perfetto") throw UsageError("--to takes torch or perfetto");
  if (!output_path) throw UsageError("name the file to write with -o");

  const std::string& path = arguments.operands.front();
  check_output(*output_path, {path});
  const TraceFacts facts = naming_file(path, [&] { return whole_facts(path); });
  OutputStream output{*output_path};
  const auto exporter =
      (viewer == "torch" ? export_to_torch : export_to_perfetto)(facts, output.stream());
  naming_file(path, [&] { return replay_file(path, arguments, exporter.get()); });
  const std::vector<std::string> omissions = exporter->finish();
  output.commit();
  for (const std::string& note : facts.notes) tell(note);
  for (const std::string& note : omissions) tell(note);
  return 0;
}

}  // namespace

Subcommand export_subcommand() {
  return {"export",
          "Convert a trace for PyTorch's memory viewer or Perfetto",
          {Operands::Count::one, "TRACE", "A cudapool trace, an RMM log or a PyTorch snapshot"},
          with_replay_flags({
              {"--to", "VIEWER", "torch (pytorch.org/memory_viz) or perfetto (ui.perfetto.dev)."},
              {"-o,--output", "OUT", "The file to write."},
          }),
          "Examples:\n"
          "  cudapool export run.trace --to torch -o run.pickle\n"
          "  cudapool export run.trace --to perfetto -o run.json",
          export_trace};
}

}  // namespace cudapool
