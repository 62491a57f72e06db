#include "tools/launch/contest.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <memory>
#include <system_error>

#include "allocator/options/spelling.hpp"
#include "allocator/options/values.hpp"
#include "profile/run/secrets.hpp"
#include "report/file/open_file.hpp"
#include "tools/merge/job.hpp"
#include "tools/terminal/terminal.hpp"

namespace cudapool {
namespace {

using TemporaryFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

void show_end_of(int log, const std::vector<std::string>& command) {
  constexpr std::size_t most_shown = 2000;
  // A secret is known by what comes before it.
  constexpr off_t most_read = 64_KiB;
  std::string text(most_read, '\0');
  const off_t start = std::max<off_t>(lseek(log, 0, SEEK_END) - most_read, 0);
  text.resize(std::max<ssize_t>(pread(log, text.data(), text.size(), start), 0));
  text = message_without_secrets(text, command);
  text.erase(0, minus_or_zero(text.size(), most_shown));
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

// Going by what the program freed in a pooled run.
std::vector<Contestant> settings_that_might_help(const Report& report, Options options) {
  const auto frees = [&](Kind kind) {
    return std::ranges::any_of(report.pools, [&](const PoolReport& pool) {
      return pool.figures.kind == kind && pool.figures.frees != 0;
    });
  };
  std::vector<Contestant> others;
  const bool pools_plain_blocks = frees(Kind::device) && options.pools.device;
  if (pools_plain_blocks && options.free != FreeMode::fence) {
    others.push_back({"fence", "CUDAPOOL_FREE=fence",
                      "cudaFree no longer waits, so a program that counts on that before it reads "
                      "results on the host may read them too soon"});
  }
  if (pools_plain_blocks && options.backing != BackingChoice::pages) {
    others.push_back({"pages", "CUDAPOOL_BACKING=pages",
                      "IPC handles and GPUDirect RDMA fail on cudaMalloc blocks"});
  }
  if (frees(Kind::managed) && !std::exchange(options.pools.managed, true)) {
    others.push_back({"managed", "CUDAPOOL_POOLS=" + values::Kinds::show(options.pools),
                      "a program whose host reads its managed blocks may run slower"});
  }
  return others;
}

class Runner {
 public:
  explicit Runner(const ContestPlan& plan) : plan_{plan} {}

  void run_bare(Contestant& contestant) { run(contestant, bare_environment(), "without the pool"); }

  void run_pooled(Contestant& contestant) {
    Environment settings = plan_.settings;
    if (const std::size_t sign = contestant.setting.find('='); sign != std::string::npos) {
      settings[contestant.setting.substr(0, sign)] = contestant.setting.substr(sign + 1);
    }
    if (contestant.failure.empty()) run(contestant, pooled_environment(settings), "under the pool");
  }

 private:
  void run(Contestant& contestant, Environment environment, const std::string& how) {
    const TemporaryFile log(std::tmpfile(), std::fclose);
    const TemporaryFile output(std::tmpfile(), std::fclose);
    if (!log || !output) {
      throw std::system_error(errno, std::generic_category(), "no file for the program's output");
    }
    Ending ending = launch({plan_.command, std::move(environment), input_.rewound(),
                            fileno(output.get()), fileno(log.get())});
    if (ending.stop_request != 0) die_of(ending.stop_request);
    if (ending.succeeded()) {
      contestant.timings.seconds.push_back(ending.seconds);
      contestant.figures = merge_reports(std::move(ending.reports)).sum;
      contestant.outputs.push_back(print_of(output.get()));
    } else if (!contestant.setting.empty()) {
      contestant.failure = ending.describe();
    } else {
      show_end_of(fileno(log.get()), plan_.command);
      throw std::runtime_error(plan_.command.front() + " " + ending.describe() + " " + how +
                               ", so there is nothing to compare");
    }
  }

  const ContestPlan& plan_;
  RepeatedInput input_;
};

}  // namespace

Contest run_contest(const ContestPlan& plan) {
  Runner runner{plan};
  Contest contest;
  // The first run fills the file cache and the driver's, and would count against its side.
  if (is_terminal(stderr)) tell("warming up");
  runner.run_bare(contest.bare);
  contest.bare.timings = {};
  for (int run = 1; run <= plan.runs; ++run) {
    if (is_terminal(stderr)) tell(fmt::format("round {} of {}", run, plan.runs));
    // Taking turns to go first cancels a machine that warms up or cools down.
    if (run % 2 == 0) {
      runner.run_bare(contest.bare);
      for (Contestant& other : contest.others) runner.run_pooled(other);
    }
    runner.run_pooled(contest.pooled);
    if (run == 1 && plan.tries_others) {
      contest.others = settings_that_might_help(contest.pooled.figures, plan.options);
    }
    if (run % 2 != 0) {
      for (Contestant& other : contest.others) runner.run_pooled(other);
      runner.run_bare(contest.bare);
    }
  }
  return contest;
}

}  // namespace cudapool
