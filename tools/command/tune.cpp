// cudapool tune
#include "tools/replay/tune.hpp"

#include <array>

#include "allocator/options/spelling.hpp"
#include "allocator/options/table.hpp"
#include "allocator/options/values.hpp"
#include "profile/findings/units.hpp"
#include "report/json/json_writer.hpp"
#include "report/text/sections.hpp"
#include "tools/command/option_flags.hpp"
#include "tools/command/trace_input.hpp"
#include "tools/merge/process_sums.hpp"
#include "tools/terminal/terminal.hpp"

namespace cudapool {
namespace {

using Variables = std::map<std::string, std::string>;

bool shapes_the_pool(const Option& option) {
  return is_one_of(option.name, {"size", "limit", "spill", "cache", "decay", "pinned_cache",
                                 "alignment", "pools", "backing", "free"});
}

// What differs from the defaults and, to undo it, from `earlier`.
Variables variables_for(const Options& options, const Options& earlier = {}) {
  Variables variables;
  for (const Option& option : option_table()) {
    const std::string value = option.show(options);
    if (!shapes_the_pool(option)) continue;
    if (value != option.default_text() || value != option.show(earlier)) {
      variables[option.variable()] = value;
    }
  }
  return variables;
}

std::string assignments(const Variables& variables) {
  std::vector<std::string> words;
  for (const auto& [name, value] : variables) words.emplace_back(name).append("=").append(value);
  return join(words, " ");
}

struct TuneView {
  Tuning tuning;
  Variables environment;  // empty if no settings can be advised
};

void json_fields(auto& field, TuneView& view) {
  Tuning& tuning = view.tuning;
  field.derived("format", 1);
  constexpr std::array coverages{"whole", "partial", "ran out", "leaked until it ran out"};
  field.derived("coverage", std::string(coverages.at(static_cast<int>(tuning.coverage))));
  field("peak_live_bytes", tuning.peak_live_bytes);
  field("smallest_limit_bytes", tuning.smallest_limit_bytes);
  field("bare_smallest_limit_bytes", tuning.bare_smallest_limit_bytes);
  field("pages_smallest_limit_bytes", tuning.pages_smallest_limit_bytes);
  constexpr std::array layouts{"none", "default", "expandable"};
  std::optional<std::string> cache;
  if (tuning.tensor_cache) cache = layouts.at(static_cast<int>(*tuning.tensor_cache));
  field("pytorch_cache", cache);
  field("peak_tensor_bytes", tuning.peak_tensor_bytes);
  field("expandable_smallest_limit_bytes", tuning.expandable_smallest_limit_bytes);
  field("recorded_failures", tuning.recorded_failures);
  field("environment", view.environment);
  field("best", tuning.best);
  field("defaults", tuning.defaults);
  field("trials", tuning.trials);
  field("notes", tuning.defaults.report.notes);
}

bool ran_out(const Tuning& tuning) {
  return tuning.coverage == Coverage::ran_out || tuning.coverage == Coverage::leaked_out;
}

// A reserve the size of PyTorch's cache would save a few calls, and keep all that the cache wastes.
bool pool_has_work(const Tuning& tuning) {
  const Report& report = tuning.defaults.report;
  const bool has_cache = tuning.expandable_smallest_limit_bytes.has_value();
  const bool is_mostly_cached = tuning.defaults.allocations <= sum_of_tensors(report).allocations;
  return !report.pools.empty() && !(has_cache && is_mostly_cached);
}

void show_running_out(const Tuning& tuning, Screen& screen) {
  const std::optional<PostMortem>& failure = tuning.defaults.report.last_failure;
  if (tuning.coverage == Coverage::leaked_out && failure) {
    screen.line(
        "  The run leaked until it ran out of memory, which no limit or setting mends. Free what "
        "these sites allocate, and record it again:",
        Screen::Tone::alert);
    std::vector<Leak> growing = failure->sites;
    std::erase_if(growing, [](const Leak& site) { return !site.growing; });
    return show_leak_sites(growing, screen);
  }
  screen.line(
      "  The run ran out of memory, so the trace doesn't show how much it needs. Record it "
      "again on a larger card, or with a higher limit.",
      Screen::Tone::alert);
}

std::string card_and_limit(Bytes bytes) {
  return format_bytes(bytes) + " (CUDAPOOL_LIMIT=" + spell_size(bytes) + ")";
}

void show_what_pytorch_needs(const Tuning& tuning, Screen& screen) {
  const std::string tensors =
      "  That is for tensors that peak at " + format_bytes(tuning.peak_tensor_bytes) + ", ";
  const std::string expandable = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True";
  if (tuning.tensor_cache == TensorCache::Layout::none)
    return screen.line(tensors + "each taken from CUDA, with no cache of PyTorch's");
  if (tuning.tensor_cache == TensorCache::Layout::expandable) {
    screen.line(tensors + "with " + expandable);
  } else {
    screen.line(tensors + "in PyTorch's default cache");
    screen.line("  It gives back whole idle segments when refused, so it needs less than it takes");
    screen.line("  With " + expandable + ": " +
                card_and_limit(tuning.expandable_smallest_limit_bytes.value_or(0)));
  }
  screen.line("  The cache is modelled, with all tensors on one stream, so leave some room");
}

void show_smallest_card(const Tuning& tuning, Screen& screen) {
  const std::string smallest = format_bytes(tuning.smallest_limit_bytes);
  if (tuning.coverage == Coverage::partial) {
    screen.line("  The smallest card is unknown. What the trace holds needs " + smallest +
                    ", and the whole run may need more",
                Screen::Tone::alert);
  } else {
    screen.line("  Smallest card: " + card_and_limit(tuning.smallest_limit_bytes) + ", and " +
                format_bytes(tuning.bare_smallest_limit_bytes) +
                " with no pool, besides what the context takes");
    if (tuning.tensor_cache) show_what_pytorch_needs(tuning, screen);
    if (tuning.pages_smallest_limit_bytes < tuning.smallest_limit_bytes) {
      screen.line("  With CUDAPOOL_BACKING=pages, if it takes no IPC handles: " +
                  card_and_limit(tuning.pages_smallest_limit_bytes));
    }
  }
  if (tuning.recorded_failures != 0) {
    screen.line("  That leaves out " + counted(tuning.recorded_failures, "allocation") +
                    " that failed in the recorded run",
                Screen::Tone::alert);
  }
  const std::vector<Leak>& leaks = tuning.defaults.report.leaks;
  if (std::any_of(leaks.begin(), leaks.end(), [](const Leak& leak) { return leak.growing; }))
    screen.line("  Memory keeps growing, so a longer run needs more", Screen::Tone::alert);
}

void show_trials(const Tuning& tuning, Screen& screen) {
  std::vector<std::vector<std::string>> rows{
      {"", "peak reserved", "driver allocations", "driver frees", "settings"}};
  for (const Trial& trial : tuning.trials) {
    const Variables variables = variables_for(trial.options);
    std::string settings = variables.empty() ? "the defaults" : assignments(variables);
    if (trial.failures != 0) settings += " (" + counted(trial.failures, "failure") + ")";
    rows.push_back({variables == variables_for(tuning.best.options) ? "*" : "",
                    format_bytes(trial.peak_reserved_bytes), format_count(trial.driver_allocations),
                    format_count(trial.driver_frees), settings});
  }
  screen.table(rows, "lrrrl");
}

std::string calls_in(const Tuning& tuning) {
  const Report& report = tuning.defaults.report;
  if (tuning.tensor_cache) return counted(sum_of_tensors(report).allocations, "tensor");
  return counted(sum_of_calls(report).allocations, "allocation");
}

std::string tuning_text(const std::string& path, const TuneView& view) {
  const Tuning& tuning = view.tuning;
  Screen screen{style_for(stdout)};
  screen.line("cudapool: " + path + ", " + calls_in(tuning) + ", peak live " +
                  format_bytes(tuning.peak_live_bytes),
              Screen::Tone::heading);
  for (const std::string& note : tuning.defaults.report.notes) screen.line("  " + note);
  if (ran_out(tuning)) {
    show_running_out(tuning, screen);
    return screen.text();
  }
  show_smallest_card(tuning, screen);
  if (!pool_has_work(tuning)) {
    screen.line(std::string{tuning.tensor_cache
                                ? "  PyTorch's cache serves its tensors"
                                : "  The program made no call that the pool serves"} +
                ", so there is nothing to set in the pool");
    return screen.text();
  }
  show_trials(tuning, screen);
  if (tuning.best.failures != 0) {
    screen.line("  The trace does not fit on this card; --limit sets another", Screen::Tone::alert);
  }
  screen.line(std::string{"  * The fewest driver calls for no more memory than the defaults take"} +
              (tuning.coverage == Coverage::partial ? ", in this part of the run" : "") +
              (view.environment.empty() ? "" : ":"));
  if (!view.environment.empty()) screen.line("export " + assignments(view.environment));
  return screen.text();
}

bool can_advise_settings(const Tuning& tuning) {
  const Trial& best = tuning.best;
  return !ran_out(tuning) && best.failures == 0 && best.report.unlisted_bytes == 0 &&
         pool_has_work(tuning);
}

TuneView tune_file(const std::string& path, const Arguments& arguments) {
  options_from_flags(arguments);
  const TraceFacts facts = open_trace(path)->facts();
  const Options recorded = recorded_options(facts);
  ReplaySetup base = replay_setup(facts, arguments);
  // A run that only watched is tuned for the pool.
  if (!arguments.has("--pools") && values::Kinds::show(recorded.pools) == "none") {
    base.options.pools = {};
  }

  ProgressLine line;
  int replays = 0;
  TuneView view;
  view.tuning = tune(base, [&](ReplaySetup setup) {
    const std::string work = "Replay " + std::to_string(++replays) + " of about " +
                             std::to_string(std::max(replays, 35));
    setup.progress = [&](double share) { line.show(work, share); };
    setup.progress(0);
    return replay(*open_trace(path), setup);
  });
  if (!can_advise_settings(view.tuning)) return view;
  view.environment = variables_for(view.tuning.best.options, recorded);
  view.environment["CUDAPOOL_SIZE"] = values::Reserve::show(view.tuning.best.options.size);
  return view;
}

int show_tuning(const Arguments& arguments) {
  const std::string& path = arguments.operands.front();
  const TuneView view = naming_file(path, [&] { return tune_file(path, arguments); });
  print(stdout, arguments.has("--json") ? JsonWriter::text(view) : tuning_text(path, view));
  return 0;
}

}  // namespace

void json_fields(auto& field, Trial& trial) {
  field.derived("environment", variables_for(trial.options));
  field("allocations", trial.allocations);
  field("driver_allocations", trial.driver_allocations);
  field("driver_frees", trial.driver_frees);
  field("failures", trial.failures);
  field("peak_reserved_bytes", trial.peak_reserved_bytes);
  field("pools", trial.report.pools);
}

Subcommand tune_subcommand() {
  std::vector<Flag> flags = with_replay_flags({{"--json", "", "Print JSON."}});
  std::erase_if(flags, [](const Flag& flag) {
    return is_one_of(flag.names, {"--size", "--cache"});
  });
  return {
      "tune",
      "Find the smallest card and the best settings for a trace",
      {Operands::Count::one, "TRACE", "From CUDAPOOL_TRACE, RMM's CSV log or a PyTorch snapshot"},
      flags,
      "Examples:\n"
      "  cudapool tune run.trace\n"
      "  cudapool tune run.trace --limit 24G --json",
      show_tuning};
}

}  // namespace cudapool
