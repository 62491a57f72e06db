// Workloads that only allocate and free. All that is random is drawn before the clock starts.
#include <algorithm>
#include <fstream>

#include "tools/bench/timing/crew.hpp"
#include "tools/bench/workloads/workload.hpp"

namespace cudapool::bench {
namespace {

constexpr double longest_fill = 4;   // seconds to allocate a churn's live blocks
constexpr double longest_pass = 12;  // budgets for one pass over a trace

struct Step {
  std::size_t slot;
  std::size_t bytes;  // in a trace, 0 frees the slot
};

// In address order, because RMM's pool takes quadratic time over any other.
void free_all(Allocator& allocator, std::vector<Block>& blocks, cudaStream_t stream) {
  std::sort(blocks.begin(), blocks.end(), [](Block a, Block b) { return a.address < b.address; });
  for (Block& block : blocks) {
    if (block.address != nullptr) allocator.free(block, stream);
    block = {};
  }
}

// One thread's live blocks, of which it replaces one after another. Aligned so that threads share
// no cache line.
class alignas(128) Churner {
 public:
  Churner(const Cell& cell, std::size_t live, cudaStream_t stream, std::uint64_t seed)
      : allocator_(cell.allocator), stream_(stream), blocks_(live) {
    std::mt19937_64 random(~seed);
    for (const std::size_t bytes : cell.sizes(std::max<std::size_t>(4 * live, 32768), seed)) {
      steps_.push_back({random() % live, bytes});
    }
  }

  void fill() {
    const Stopwatch watch;
    for (Block& block : blocks_) {
      block = allocator_.allocate(steps_[next_++].bytes, stream_);
      if (watch.seconds() > longest_fill)
        throw std::runtime_error("too slow to allocate the blocks");
    }
  }

  void replace(std::size_t count) {
    for (; count != 0; --count) {
      const Step step = steps_[next_];
      if (++next_ == steps_.size()) next_ = 0;
      allocator_.free(blocks_[step.slot], stream_);
      blocks_[step.slot] = allocator_.allocate(step.bytes, stream_);
    }
  }

  void drain() { free_all(allocator_, blocks_, stream_); }

 private:
  Allocator& allocator_;
  cudaStream_t stream_;
  std::vector<Block> blocks_;
  std::vector<Step> steps_;
  std::size_t next_ = 0;
};

std::vector<Step> read_steps(const std::string& path) {
  std::ifstream file(path);
  std::vector<Step> steps;
  for (Step step{}; file >> step.slot >> step.bytes;) steps.push_back(step);
  if (steps.empty() || !file.eof()) throw std::runtime_error("can't read the steps in " + path);
  return steps;
}

template <class Operation>
Measurement repeat(const Cell& cell, Operation operation) {
  constexpr std::size_t warm_up = 100;
  return {sample_batches(cell.budget, warm_up, [&](std::size_t count) {
    for (; count != 0; --count) operation();
  })};
}

}  // namespace

Measurement idle_sync(const Cell& cell) {
  cell.streams.one();  // the pairs that this is compared with have a stream too
  return repeat(cell, [] { synchronize(); });
}

Measurement pair(const Cell& cell) {
  const std::size_t bytes = cell.number("bytes");
  cudaStream_t stream = cell.streams.one();
  Allocator& allocator = cell.allocator;
  return repeat(cell, [&] { allocator.free(allocator.allocate(bytes, stream), stream); });
}

Measurement pinned_pair(const Cell& cell) {
  const std::size_t bytes = cell.number("bytes");
  cudaStream_t stream = cell.streams.one();
  Allocator& allocator = cell.allocator;
  return repeat(cell,
                [&] { allocator.free_pinned(allocator.allocate_pinned(bytes, stream), stream); });
}

Measurement churn(const Cell& cell) {
  const std::size_t threads = cell.number("threads");
  const std::size_t live = cell.number("live");
  std::vector<Churner> churners;
  for (cudaStream_t stream : cell.streams.first(threads)) {
    churners.emplace_back(cell, live / threads, stream, churners.size());
  }
  Crew crew(threads);
  crew.run([&](std::size_t member) { churners[member].fill(); });
  const std::size_t warm_up = std::max<std::size_t>(2 * live, 20000) / threads;
  Measurement measured{sample_batches(cell.budget, warm_up, [&](std::size_t count) {
    crew.run([&](std::size_t member) { churners[member].replace(count); });
  })};
  for (Churner& churner : churners) churner.drain();
  return measured;
}

// One thread allocates a batch while the other frees the batch before it.
Measurement handoff(const Cell& cell) {
  const auto sizes = cell.sizes(cell.number("blocks"), 0);
  cudaStream_t stream = cell.streams.one();
  std::vector<Block> made(sizes.size());
  std::vector<Block> handed;
  const Crew::Task exchange = [&](std::size_t member) {
    if (member == 0) {
      std::transform(sizes.begin(), sizes.end(), made.begin(),
                     [&](std::size_t bytes) { return cell.allocator.allocate(bytes, stream); });
    } else {
      for (const Block block : handed) cell.allocator.free(block, stream);
    }
  };
  Crew crew(2);
  exchange(0);
  handed = made;
  Measurement measured{sample_jobs(cell.budget, [&] {
    const Stopwatch watch;
    crew.run(exchange);
    made.swap(handed);
    return watch.seconds() / static_cast<double>(sizes.size());
  })};
  free_all(cell.allocator, handed, stream);
  return measured;
}

Measurement replay(const Cell& cell) {
  constexpr std::size_t clock_interval = 256;  // allocations
  const auto steps = read_steps(cell.text("steps"));
  cudaStream_t stream = cell.streams.one();
  std::size_t slots = 0;
  for (const Step step : steps) slots = std::max(slots, step.slot + 1);
  std::vector<Block> blocks(slots);
  Measurement measured;
  measured.times = sample_jobs(cell.budget, [&] {
    const Stopwatch watch;
    std::size_t allocations = 0;
    measured.partial = false;
    for (const Step step : steps) {
      if (step.bytes == 0) {
        cell.allocator.free(blocks[step.slot], stream);
        blocks[step.slot] = {};
        continue;
      }
      blocks[step.slot] = cell.allocator.allocate(step.bytes, stream);
      if (++allocations % clock_interval == 0 && watch.seconds() > longest_pass * cell.budget) {
        measured.partial = true;
        break;
      }
    }
    free_all(cell.allocator, blocks, stream);
    return watch.seconds() / static_cast<double>(allocations);
  });
  return measured;
}

}  // namespace cudapool::bench
