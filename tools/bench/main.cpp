// Measures one allocator, for runner/session.py. Each argument after the first is a cell:
// "KIND budget=SECONDS timeout=SECONDS NAME=VALUE...". Each cell that ends prints a line of JSON.
// A failure ends the process, since the state of the allocator and of the GPU is then unknown.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <sstream>

#include "tools/bench/workloads/workload.hpp"

namespace cudapool::bench {
namespace {

constexpr unsigned start_timeout = 30;  // seconds

using Workload = Measurement (*)(const Cell&);

Workload find_workload(const std::string& kind) {
  const std::map<std::string, Workload> workloads{
      {"idle_sync", idle_sync},     {"pair", pair},
      {"pinned_pair", pinned_pair}, {"churn", churn},
      {"handoff", handoff},         {"replay", replay},
      {"pipeline", pipeline},       {"interleaved", interleaved},
      {"staging", staging},         {"video", video},
      {"managed", managed},         {"step", step}};
  const auto found = workloads.find(kind);
  if (found == workloads.end()) throw std::runtime_error("unknown workload " + kind);
  return found->second;
}

void print_samples(const char* name, const Samples& samples) {
  std::printf("\"%s\": [", name);
  for (std::size_t i = 0; i < samples.size(); ++i) std::printf(i ? ", %.5g" : "%.5g", samples[i]);
  std::printf("], ");
}

void run_cell(Allocator& allocator, Streams& streams, const std::string& description) {
  std::istringstream words(description);
  std::string kind;
  words >> kind;
  Cell cell{allocator, streams, 0, {}};
  for (std::string name; std::getline(words >> std::ws, name, '=');) words >> cell.parameters[name];
  cell.budget = std::stod(cell.text("budget"));
  alarm(static_cast<unsigned>(cell.number("timeout")));  // the signal ends a hung process
  const Stopwatch watch;
  const std::size_t jobs_before = jobs_run;
  const Measurement measured = find_workload(kind)(cell);
  synchronize();
  std::printf("{");
  print_samples("times", measured.times);
  print_samples("tails", measured.tails);
  std::printf("\"jobs\": %zu, ", jobs_run - jobs_before);
  std::printf("\"partial\": %s, \"seconds\": %.3f}\n", measured.partial ? "true" : "false",
              watch.seconds());
  std::fflush(stdout);
}

// Nothing catches, so an error on any thread arrives here, with no unwinding past running threads.
[[noreturn]] void report_failure() {
  try {
    if (const auto thrown = std::current_exception()) std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  std::_Exit(1);
}

}  // namespace
}  // namespace cudapool::bench

int main(int argc, char** argv) {
  using namespace cudapool::bench;
  if (argc < 3) {
    std::fprintf(stderr, "usage: %s VARIANT CELL...   (scripts/bench runs this)\n", argv[0]);
    return 2;
  }
  std::set_terminate(report_failure);
  alarm(start_timeout);
  check(cudaSetDevice(0), "cudaSetDevice");
  // Never destroyed: the driver drops it all at exit, far faster than block by block.
  static Allocator* const allocator = make_allocator(argv[1]).release();
  if (allocator == nullptr) throw std::runtime_error(std::string("unknown variant ") + argv[1]);
  Streams streams;
  for (int i = 2; i < argc; ++i) run_cell(*allocator, streams, argv[i]);
  alarm(start_timeout);
}
