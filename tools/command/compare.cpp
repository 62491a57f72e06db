// cudapool compare
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "allocator/options/spelling.hpp"
#include "report/json_writer.hpp"
#include "report/units.hpp"
#include "tools/command/job.hpp"
#include "tools/command/launch.hpp"
#include "tools/command/open_file.hpp"
#include "tools/command/option_flags.hpp"
#include "tools/command/output_guard.hpp"
#include "tools/command/terminal.hpp"
#include "tools/command/verdict.hpp"

namespace cudapool {
namespace {

constexpr int default_runs = 5;

struct Comparison {
  Timings bare;
  Timings pooled;
  Report figures;  // of the last pooled run
  Verdict verdict = Verdict::unclear;
};

void json_fields(auto& field, Comparison& comparison) {
  constexpr std::array names{"faster", "slower", "unclear"};
  const bool intercepted = holds_anything(comparison.figures);
  field.derived("format", report_format);
  field.derived("verdict", std::string(intercepted ? names.at(static_cast<int>(comparison.verdict))
                                                   : "nothing intercepted"));
  field.derived("speedup", comparison.bare.median() / comparison.pooled.median());
  field("bare_seconds", comparison.bare.seconds);
  field("pooled_seconds", comparison.pooled.seconds);
  field("report", comparison.figures);
}

void show_end_of(int log) {
  constexpr off_t most_bytes = 2000;
  std::string text(most_bytes, '\0');
  const off_t start = std::max<off_t>(lseek(log, 0, SEEK_END) - most_bytes, 0);
  text.resize(std::max<ssize_t>(pread(log, text.data(), text.size(), start), 0));
  Screen screen({});
  for (const std::string_view line : split(text, "\n")) screen.line("  | " + std::string(line));
  print(stderr, screen.text());
}

// Every run must get the same input: a file again from where it stood, or else nothing.
class RepeatedInput {
 public:
  [[nodiscard]] int rewound() const {
    const bool is_file = isatty(STDIN_FILENO) == 0 && lseek(STDIN_FILENO, start_, SEEK_SET) >= 0;
    return is_file ? -1 : nothing_.get();
  }

 private:
  off_t start_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
  OpenFile nothing_{open("/dev/null", O_RDONLY | O_CLOEXEC)};
};

Ending run_quietly(Launch plan, const RepeatedInput& input, const std::string& how) {
  const OpenFile discard(open("/dev/null", O_WRONLY | O_CLOEXEC));
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> log(std::tmpfile(), std::fclose);
  plan.input = input.rewound();
  plan.output = discard.get();
  plan.errors = log ? fileno(log.get()) : discard.get();
  Ending ending = launch(plan);
  if (ending.stop_request != 0) die_of(ending.stop_request);
  if (ending.succeeded()) return ending;
  show_end_of(plan.errors);
  throw std::runtime_error(plan.command.front() + " " + ending.describe() + " " + how +
                           ", so there is nothing to compare");
}

Comparison measure(const Arguments& arguments) {
  const int runs = arguments.positive("--runs").value_or(default_runs);
  check_destinations(options_from_flags(arguments), arguments.operands);
  Environment settings = variables_from_flags(arguments);
  settings.emplace("CUDAPOOL_REPORT", "off");
  const Launch bare{arguments.operands, bare_environment()};
  const Launch pooled{arguments.operands, pooled_environment(settings)};
  const RepeatedInput input;

  Comparison comparison;
  const auto run_bare = [&] { return run_quietly(bare, input, "without the pool").seconds; };
  const auto run_pooled = [&] {
    Ending ending = run_quietly(pooled, input, "under the pool");
    comparison.figures = merge_reports(std::move(ending.reports)).sum;
    return ending.seconds;
  };
  // The first run fills the file cache and the driver's, and would count against its side.
  if (is_terminal(stderr)) tell("warming up");
  run_bare();
  for (int run = 1; run <= runs; ++run) {
    if (is_terminal(stderr)) tell(fmt::format("pair {} of {}", run, runs));
    // Taking turns to go first cancels a machine that warms up or cools down.
    if (run % 2 == 0) comparison.bare.seconds.push_back(run_bare());
    comparison.pooled.seconds.push_back(run_pooled());
    if (run % 2 != 0) comparison.bare.seconds.push_back(run_bare());
  }
  comparison.verdict = judge(comparison.bare, comparison.pooled);
  return comparison;
}

std::string conclusion_of(const Comparison& comparison) {
  const double speedup = comparison.bare.median() / comparison.pooled.median();
  if (!holds_anything(comparison.figures))
    return "Nothing was intercepted, so the pool cannot help this program.";
  if (comparison.figures.pools.empty() && comparison.verdict != Verdict::slower)
    return "The program makes no call that the pool serves: it gets a report, and no speed.";
  if (comparison.verdict == Verdict::faster)
    return fmt::format("The pool helps: {:.2f}x as fast.", speedup);
  if (comparison.verdict == Verdict::slower)
    return fmt::format("The pool does not help: it takes {:.2f}x as long.", 1 / speedup);
  if (comparison.bare.seconds.size() < fewest_runs_to_judge)
    return fmt::format("No clear difference: it takes --runs {} to tell.", fewest_runs_to_judge);
  return "No clear difference: the gap is within the runs' own spread, or under 1%.";
}

void show_pooled_run(const Report& report, Screen& screen) {
  const Figures sum = sum_of_calls(report);
  const std::string gpu =
      report.pools.empty() ? sum_of_gpus(report).gpu_name : report.pools.front().gpu_name;
  screen.line(fmt::format("  On {}: {}, {} from cache; peak live {}, peak reserved {}", gpu,
                          counted(sum.allocations, "allocation"),
                          format_share(share_from_cache(sum)), format_bytes(sum.peak_live_bytes),
                          format_bytes(sum.peak_reserved_bytes)));
  if (!report.frameworks.empty()) {
    const Figures tensors = sum_of_tensors(report);
    screen.line(fmt::format("  In PyTorch: {}; peak live {}",
                            counted(tensors.allocations, "tensor"),
                            format_bytes(tensors.peak_live_bytes)));
  }
  if (gpu.starts_with("Simulated")) {
    screen.line("  The GPU is simulated: these times say nothing about a real one.",
                Screen::Tone::alert);
  }
}

std::string comparison_text(const Comparison& comparison) {
  Screen screen(style_for(stdout));
  const auto row = [](const char* name, const Timings& timings) {
    return std::vector<std::string>{
        name, format_count(timings.seconds.size()), format_seconds(timings.median()),
        format_seconds(timings.fastest()), format_seconds(timings.slowest())};
  };
  screen.table({{"", "runs", "median", "fastest", "slowest"},
                row("bare", comparison.bare),
                row("pooled", comparison.pooled)},
               "lrrrr");
  if (holds_anything(comparison.figures)) show_pooled_run(comparison.figures, screen);
  screen.line(conclusion_of(comparison), Screen::Tone::heading);
  return screen.text();
}

int compare_runs(const Arguments& arguments) {
  const Comparison comparison = measure(arguments);
  print(stdout,
        arguments.has("--json") ? JsonWriter::text(comparison) : comparison_text(comparison));
  return 0;
}

}  // namespace

Subcommand compare_subcommand() {
  return {
      "compare",
      "Run a program bare and pooled, and say whether the pool helps",
      {Operands::Count::program_and_arguments, "PROGRAM",
       "The program and its arguments. It must be safe to run many times"},
      with_option_flags({{"--runs", "N", "Timed runs each way, after one to warm up. Default: 5."},
                         {"--json", "", "Print JSON."}}),
      "The program's output is discarded. The other options apply to the pooled runs.\n\n"
      "Example:\n"
      "  cudapool compare --free fence -- python train.py --steps 100",
      compare_runs};
}

}  // namespace cudapool
