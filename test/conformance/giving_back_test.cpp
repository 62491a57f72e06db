// Memory that goes back to the driver in the background holds up none of the program's work.
#include <cstdlib>
#include <thread>

#include "test/conformance/rig/child.hpp"
#include "test/conformance/rig/kernels.hpp"
#include "test/conformance/rig/streams.hpp"

namespace conformance {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr const char* quick_decay = "CUDAPOOL_DECAY=40ms";

void leave_idle_memory() {
  const Blocks plain(Kind::plain, 150, 2 * MiB);
  const Blocks async(Kind::async, 20, 2 * MiB);
  const Blocks pinned(Kind::pinned, 10, 2 * MiB);
}

}  // namespace

// A stall shows as the watchdog's failure. CONFORMANCE_SECONDS makes the case longer.
TEST_CASE("kernels that wait for each other never stall beside decay", "[decay]") {
  if (!in_own_process(0, {quick_decay})) return;
  const Gpu gpu;
  const char* seconds = std::getenv("CONFORMANCE_SECONDS");
  const auto end = Clock::now() + (seconds != nullptr ? std::stoi(seconds) * 1000ms : 600ms);
  CUfunction await_round = load_kernel("await_round");
  CUfunction begin_round = load_kernel("begin_round");
  const Stream waiting;
  const Stream beginning;
  const Blocks words(Kind::plain, 1, KiB);
  fill(words[0], 0, KiB);
  void* word = words[0];
  unsigned round = 0;
  std::array<void*, 2> arguments{&word, &round};
  // A kernel's first launch may load it, which waits for the GPU.
  MUST(launch(await_round, waiting, arguments.data()));
  MUST(launch(begin_round, beginning, arguments.data()));

  for (int spell = 1; Clock::now() < end; ++spell) {
    start_watchdog();
    leave_idle_memory();
    // Now and then the kernels come just as a long pause lets pinned memory go.
    if (spell % 10 == 0) std::this_thread::sleep_for(990ms + spell % 7 * 5ms);
    for (const auto spell_end = Clock::now() + 200ms; Clock::now() < spell_end;) {
      ++round;
      MUST(launch(await_round, waiting, arguments.data()));
      MUST(launch(begin_round, beginning, arguments.data()));
      MUST(cudaStreamSynchronize(waiting));
    }
  }
  CHECK(round > 0);
}

TEST_CASE("freed device memory reaches the driver while the GPU is busy", "[pressure]") {
  if (!in_own_process(0, {quick_decay})) return;
  const Gpu gpu;
  const Stream stream;
  const std::size_t before = really_free_memory();
  leave_idle_memory();
  const Hold hold(stream, Hold::lasting);
  const auto is_back = [&] { return really_free_memory() + 16 * MiB >= before; };
  while (!is_back() && !hold.over()) std::this_thread::sleep_for(5ms);
  CHECK(is_back());
  CHECK_FALSE(hold.over());
}

}  // namespace conformance
