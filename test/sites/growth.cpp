// Shapes of growth and of failure for test_growth.py, which finds a line by its comment.
//   usage: growth NAME
#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr std::size_t mib = 1 << 20;

void* take(std::size_t bytes) {
  void* block = nullptr;
  cudaMalloc(&block, bytes);
  return block;
}

void step() { cudaFree(take(mib)); }

// Each `path` makes another stack.
void* take_by_path(std::size_t bytes, unsigned path, int depth) {
  if (depth == 0) return take(bytes);
  if (path % 2 == 0) return take_by_path(bytes, path / 2, depth - 1);
  return take_by_path(bytes, path / 2, depth - 1);
}

void rare_leak() {
  for (int request = 1; request <= 400'000; ++request) {
    void* block = take(mib);  // site: rare
    if (request % 1000 != 0) cudaFree(block);
  }
}

void leak_after_many_stacks() {
  for (unsigned path = 0; path < 65'536; ++path) cudaFree(take_by_path(512, path, 16));
  while (take(4 * mib) != nullptr) step();  // site: late
}

void many_sites() {
  for (int round = 0; round < 10; ++round) {
    for (unsigned path = 0; path < 1000; ++path) take_by_path(mib, path, 10);
    step();
  }
}

void spike_then_leak() {
  std::vector<void*> blocks(200);
  for (void*& block : blocks) {
    block = take(4 * mib);  // site: spike
    step();
  }
  for (void* block : blocks) cudaFree(block);
  while (take(4 * mib) != nullptr) step();  // site: after the spike
}

void finder() {
  std::size_t bytes = 4000 * mib;
  void* block = nullptr;
  while ((block = take(bytes)) == nullptr) bytes -= 100 * mib;
  cudaFree(block);
  for (int round = 0; round < 200; ++round) step();
}

void finder_then_fatal() {
  finder();
  take(600 * mib);  // site: weights
  take(500 * mib);  // site: fatal
}

// The producer is given an address again before the consumer's free of it has returned.
void producer_and_consumer() {
  constexpr int rounds = 20'000;
  std::array<std::atomic<void*>, 4> slots{};
  const std::jthread consumer{[&] {
    for (int round = 0; round < rounds; ++round) {
      void* block = nullptr;
      while ((block = slots[round % slots.size()].exchange(nullptr)) == nullptr)
        std::this_thread::yield();
      cudaFree(block);
    }
  }};
  for (int round = 0; round < rounds; ++round) {
    while (slots[round % slots.size()].load() != nullptr) std::this_thread::yield();
    slots[round % slots.size()].store(take(4096));
  }
}

}  // namespace

int main(int, char** arguments) {
  const std::map<std::string, void (*)()> scenes{{"rare_leak", rare_leak},
                                                 {"leak_after_many_stacks", leak_after_many_stacks},
                                                 {"many_sites", many_sites},
                                                 {"spike_then_leak", spike_then_leak},
                                                 {"finder", finder},
                                                 {"finder_then_fatal", finder_then_fatal},
                                                 {"producer_and_consumer", producer_and_consumer}};
  scenes.at(arguments[1])();
}
