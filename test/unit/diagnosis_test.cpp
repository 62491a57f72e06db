#include <random>

#include "profile/findings/site_names.hpp"
#include "profile/findings/totals.hpp"
#include "profile/frameworks/traits.hpp"
#include "profile/sites/folding.hpp"
#include "profile/sites/python_code.hpp"
#include "profile/sites/stack_budget.hpp"
#include "profile/verdicts/cause.hpp"
#include "profile/verdicts/early_warning.hpp"
#include "profile/verdicts/saving.hpp"
#include "profile/verdicts/throttle.hpp"
#include "report/json/json.hpp"
#include "test/catch.hpp"

namespace cudapool {
namespace {

constexpr double hour = 3600;

// When a program whose live bytes follow `live_at` is first warned, in seconds.
std::optional<double> warned_at(Bytes card, double until, double period,
                                const std::function<double(double)>& live_at) {
  Trend trend;
  for (int tick = 0; tick * period < until; ++tick) {
    const double time = tick * period;
    const auto live = static_cast<Bytes>(live_at(time));
    const auto rise = trend.add(static_cast<std::int64_t>(time * 1000), live);
    if (rise && will_fill(*rise, minus_or_zero(card, live))) return time;
  }
  return std::nullopt;
}

TEST_CASE("a leak is warned of before the card is full, however fast it fills") {
  for (const double full_after : {5.0, 20.0, 300.0, 2 * hour}) {
    CAPTURE(full_after);
    CHECK(warned_at(2_GiB, 0.95 * full_after, 0.25,
                    [&](double time) { return 2_GiB * time / full_after; }));
  }
}

TEST_CASE("a leak of 1 MiB an hour shows under gigabytes of churn, also after a quiet week") {
  std::mt19937 random{1};
  for (const double start : {0.0, 168 * hour}) {
    const auto when = warned_at(80_GiB, start + 24 * hour, 60, [&](double time) {
      return static_cast<double>(10_GiB + random() % 4 * 1_GiB) +
             std::floor(std::max(time - start, 0.0) / hour) * 1_MiB;
    });
    CHECK(when.value_or(0) > start);
  }
}

TEST_CASE("a warm-up is not growth, nor is churn") {
  std::mt19937 random{2};
  const std::vector<std::function<double(double)>> programs{
      [](double time) { return std::min(time / 10, 1.0) * 50_GiB; },
      [](double time) { return std::min(time / 120, 1.0) * 10_GiB; },
      [](double time) { return (1 - std::exp(-time / 3)) * 70_GiB; },
      [](double time) { return time < 1 ? 0 : 79_GiB; },
      [&](double) { return 40_GiB + random() % 30'000 * 1_MiB; }};
  for (const auto& program : programs) CHECK_FALSE(warned_at(80_GiB, hour / 4, 0.25, program));
  CHECK_FALSE(warned_at(80_GiB, 300 * hour, 60, programs.back()));
}

struct Books {
  SiteHoldings ledger;
  Moment now;
  SiteDescription description{{{"f", "a.cu", 1, "app", 0}}, "", false};
  DescribeSite describe = [this](SiteId) -> const SiteDescription& { return description; };

  void take(Bytes bytes = 1_MiB) {
    ++now.calls;
    ledger.allocated(SiteId{1}, {}, bytes, [&] { return now; });
  }
  void release() { ledger.freed(SiteId{1}, {}, 1_MiB); }
  void other_work(int calls) {
    now.calls += calls;
    ledger.freed(SiteId{2}, {}, 0);
  }
  [[nodiscard]] bool growing() const { return ledger.holdings(now).at(0).growing; }
  [[nodiscard]] Occupancy occupancy(Bytes live) const {
    return occupancy_of(ledger.holdings(now), {}, live, 0, describe);
  }
};

TEST_CASE("a site is growing if it rises all through its life") {
  Books books;
  SECTION("a block in each round, from late in the run") {
    books.other_work(1'000'000);
    for (int round = 0; round < 4; ++round) {
      books.take();
      books.other_work(10);
    }
    CHECK(books.growing());
  }
  SECTION("one block in a hundred") {
    for (int round = 0; round < 2000; ++round) {
      books.take();
      if (round % 100 != 0) books.release();
    }
    CHECK(books.growing());
  }
  SECTION("not a queue of a fixed length") {
    for (int round = 0; round < 500; ++round) {
      books.take();
      if (round >= 100) books.release();
    }
    CHECK_FALSE(books.growing());
  }
  SECTION("not a set-up loop, once other calls or some time have followed it") {
    for (int layer = 0; layer < 50; ++layer) books.take();
    CHECK(books.growing());
    books.now = GENERATE(Moment{200, 0}, Moment{50, 5000});
    CHECK_FALSE(books.growing());
  }
}

TEST_CASE("sites warn sooner when the program frees between their steps") {
  Books books;
  const bool in_cycles = GENERATE(false, true);
  for (int round = 0; round < 80; ++round) {
    books.take();
    if (in_cycles) books.other_work(1);
  }
  CHECK_FALSE(will_fill(books.occupancy(80_MiB), 40_MiB));
  CHECK(will_fill(books.occupancy(80_MiB), 20_MiB) == in_cycles);
  CHECK(will_fill(books.occupancy(80_MiB), 8_MiB));
  CHECK(books.occupancy(800_MiB).growing_bytes == 800_MiB);
  books.description.suppressed = true;
  CHECK_FALSE(will_fill(books.occupancy(80_MiB), 0));
}

TEST_CASE("the leaks add up to all that was never freed") {
  Books books;
  books.take(6_MiB);
  books.ledger.allocated(SiteId{3}, {}, 2_MiB, [&] { return books.now; });
  books.ledger.dropped(SiteId{3}, {}, 2_MiB);
  Report report;
  Figures& figures = report.pools.emplace_back().figures;
  figures.live_bytes = 7_MiB;
  figures.live_blocks = 2;
  figures.dropped_bytes = 2_MiB;
  figures.dropped_blocks = 1;
  add_leaks(report, books.ledger, books.now, false, books.describe);
  REQUIRE(report.leaks.size() == 2);
  CHECK(report.leaks[0].bytes == 8_MiB);
  CHECK(report.leaks[0].dropped_bytes == 2_MiB);
  CHECK(report.leaks[1].bytes == 1_MiB);
  CHECK(report.leaks[1].frames.empty());
}

TEST_CASE("a hot loop spends about 1% on stacks, and leaves the purse for growth alone") {
  constexpr std::int64_t cost = 10'000;
  constexpr std::int64_t run = 10'000'000'000;
  for (const Interest interest : {Interest::ordinary, Interest::suspect, Interest::growth}) {
    StackBudget budget;
    std::int64_t spent = 0;
    for (std::int64_t now = 0; now < run; now += 5 * cost) {
      if (const auto purse = budget.purse_for(interest, now)) {
        budget.charge(*purse, now, cost);
        spent += cost;
      }
    }
    CHECK(spent > run / 400);
    CHECK(spent < run * 12 / 1000);
    if (interest != Interest::growth) CHECK(budget.purse_for(Interest::growth, run));
  }
}

TEST_CASE("post-mortems pass when they are news, and else ever more seldom") {
  Throttle throttle;
  CHECK(throttle.lets_through(1, 0));
  CHECK_FALSE(throttle.lets_through(1, 0));
  CHECK(throttle.lets_through(2, 0));
  int passed = 0;
  for (int second = 0; second < 600; ++second)
    passed += throttle.lets_through(second, second * 1000);
  CHECK(passed == 6);
}

TEST_CASE("each cause of a failure has its verdict") {
  PostMortem failure;
  failure.total_bytes = 16_GiB;
  failure.others_bytes = 500_MiB;
  failure.live_bytes = 15_GiB;
  failure.request_bytes = 1_GiB;
  const auto verdict = [&] {
    judge(failure);
    return failure.verdict;
  };
  CHECK(verdict() == "too large");
  failure.growing_bytes = 10_MiB;
  CHECK(verdict() == "too large");
  failure.idle_bytes = failure.stranded_bytes = 2_GiB;
  CHECK(verdict() == "fragmentation");
  failure.growing_bytes = 12_GiB;
  CHECK(verdict() == "leak");
  failure.idle_bytes = failure.stranded_bytes = 0;
  failure.live_bytes = failure.growing_bytes = 1_GiB;
  failure.outside_bytes = 14_GiB;
  CHECK(verdict() == "leak");
  failure.others_bytes = 14_GiB;
  CHECK(verdict() == "another process");
  failure.request_bytes = 17_GiB;
  CHECK(verdict() == "too large");

  Report report;
  report.last_failure = failure;
  CHECK(report_from_json(to_json(report)).last_failure->outside_bytes == 14_GiB);
}

TEST_CASE("a function's name loses its types") {
  CHECK(bare_function("main") == "main");
  CHECK(bare_function("(anonymous namespace)::a::b(int) const [clone .cold]") == "a::b");
  CHECK(bare_function("std::pair<int, int> a::b<c<d>, void (*)(int)>(c<d>)") == "a::b");
  CHECK(bare_function("decltype (f()) std::invoke<F>(F&&)") == "std::invoke");
  CHECK(bare_function("a::operator<<(int)") == "a::operator<<");
  CHECK(bare_function("f()::{lambda(int)#1}::operator()(int) const") ==
        "f::{lambda#1}::operator()");
}

std::vector<Frame> thrust_stack() {
  return {{"a0b1c2", "", 0, "app", 1},
          {"cudaMalloc", "", 0, "app", 2},
          {"void* thrust::THRUST_300_NS::malloc<int>(int)", "", 0, "app", 3},
          {"allocate", "/cuda/include/cccl/thrust/detail/storage.inl", 9, "app", 4},
          {"cudaMallocChecked(int)", "/src/plan.cu", 88, "app", 5},
          {"std::function<void ()>::operator()() const", "", 0, "app", 6},
          {"main", "/src/main.cu", 7, "app", 7},
          {"_start", "", 0, "app", 8}};
}

TEST_CASE("folding leaves the program's own lines") {
  const std::vector<Frame> stack = thrust_stack();
  CHECK(frames_key(folded(stack)) == frames_key({stack[4], stack[6]}));
  CHECK(folded({stack[1], stack[2]}).size() == 2);
}

TEST_CASE("a vendor's static library is folded to its entry point") {
  const std::vector<Frame> stack{{"inner", "", 0, "app", 1},
                                 {"cublasCreate_v2", "", 0, "app", 2},
                                 {"main", "/src/main.cu", 7, "app", 3}};
  CHECK(frames_key(folded(stack)) == frames_key({{"cublasCreate_v2", "", 0, "app", 0}, stack[2]}));
}

TEST_CASE("Python code is known by its path, and a user's folder may have a framework's name") {
  for (const char* file : {"/home/jax/train.py", "/app/bin/train.py", "<ipython-input-3-ab>"}) {
    CHECK(origin_of(file) == Origin::user);
  }
  CHECK(origin_of("/usr/lib/python3/dist-packages/vllm/engine.py") == Origin::package);
  for (const char* file : {"/v/site-packages/pycuda/gpuarray.py", "/src/torch/nn/functional.py",
                           "/tmp/torchinductor_me/ab/cab.py"}) {
    CHECK(origin_of(file) == Origin::framework);
  }
  for (const char* file : {"/usr/lib64/python3.12/threading.py", "<frozen runpy>", "/v/bin/vllm"}) {
    CHECK(origin_of(file) == Origin::python);
  }
  CHECK(origin_of_module("/opt/bin/python3.12") == Origin::python);
  CHECK(origin_of_module("/opt/bin/python_host") == Origin::user);
}

TEST_CASE("only code that the user builds is said to lack lines") {
  const Frame vendors{"cublasCreate_v2", "", 0, "/cuda/libcublas.so.13", 0};
  CHECK(lacks_only_lines({vendors, {"main", "", 0, "/home/app", 1}}));
  CHECK_FALSE(lacks_only_lines({vendors}));
  const Frame script{"main", "train.py", 7, "python", 0};
  CHECK(lacks_only_lines({{"grow", "", 0, "/home/libown.so", 1}, script}));
  CHECK_FALSE(lacks_only_lines({vendors, script}));
  for (const char* module : {"/opt/bin/python3.12", "/v/site-packages/a.so", "/usr/lib/liba.so"}) {
    CHECK_FALSE(lacks_only_lines({vendors, {"", "", 0, module, 1}}));
  }
}

TEST_CASE("a suppression matches any part of any frame, and a line number whole") {
  for (const char* pattern : {"Checked", "thrust::*malloc", "plan.cu", "plan.cu:88", "p*.cu:88"}) {
    CHECK(is_suppressed(thrust_stack(), {"other", pattern}));
  }
  for (const char* pattern : {"plan.cu:8", "malloc*thrust", "libapp"}) {
    CHECK_FALSE(is_suppressed(thrust_stack(), {pattern}));
  }
}

TEST_CASE("a framework's cache is known by the library that calls, unless it is off") {
  std::string off = "PYTORCH_NO_CUDA_MEMORY_CACHING=1";
  std::array<char*, 2> environment{off.data(), nullptr};
  const auto owner = [](char** variables, const char* module, bool numba = false) {
    return std::string{
        FrameworkCaches{variables}.owner_of({{"", "", 0, module, 0}}, [&](auto) { return numba; })};
  };
  CHECK(owner(&environment[1], "/torch/lib/libc10_cuda.so") == "PyTorch");
  CHECK(owner(environment.data(), "/torch/lib/libc10_cuda.so").empty());
  CHECK(owner(environment.data(), "/lib/cupy_backends/cuda/api/runtime.so") == "CuPy");
  CHECK(owner(environment.data(), "/jax_plugins/xla_cuda13/xla_cuda_plugin.so") == "JAX");
  CHECK(owner(environment.data(), "/lib/libffi.so.8", true) == "Numba");
  CHECK(owner(environment.data(), "/lib/libffi.so.8").empty());
}

TEST_CASE("the saving is priced by the driver calls that the process has timed") {
  Findings findings;
  findings.seconds = 10;
  Figures& figures = findings.pools.emplace_back().figures;
  CHECK(seconds_saved_by_pool(figures) == 0);
  figures.driver_allocations = 2;
  figures.driver_seconds = 0.25;
  figures.least_price = {0.125, 0.125 / 32_MiB};
  figures.spared = {.mappings = 8, .mapped_bytes = 256_MiB};
  CHECK(seconds_saved_by_pool(figures) == 1);
  SECTION("small blocks are not priced as the large ones that were timed") {
    figures.spared.mapped_bytes = 16_MiB;
    CHECK(seconds_saved_by_pool(figures) == 0.0625);
  }
  SECTION("hits that have no price are not said to have saved nothing") {
    figures.allocations = 1002;
    CHECK(verdict_on_speed(findings).starts_with("The pool spared the driver 1,000 allocations"));
    figures.allocations = 2;
    CHECK(verdict_on_speed(findings).starts_with("This program spends too little time"));
  }
}

}  // namespace
}  // namespace cudapool
