// CUDA from C++. usage: native JOB
#include <cuda_runtime_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <deque>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace {

constexpr std::size_t mib = 1U << 20U;

[[gnu::noinline]] void* filled(std::size_t bytes) {
  void* block = nullptr;
  if (cudaMalloc(&block, bytes) != cudaSuccess) std::exit(1);
  cudaMemsetAsync(block, 1, 256);
  return block;
}

void step() { cudaFree(filled(4 * mib)); }

void buffers_then_frames() {
  for (int buffer = 0; buffer < 40; ++buffer) filled(8 * mib);
  for (int frame = 0; frame < 400; ++frame) step();
}

void tile_cache() {
  std::mt19937 random{1};
  std::map<unsigned, void*> tiles;
  for (int frame = 0; frame < 1500; ++frame) {
    void*& tile = tiles[random() % 120];
    if (tile == nullptr) tile = filled(2 * mib);
    step();
  }
}

void frames_in_flight() {
  std::deque<void*> frames;
  for (int frame = 0; frame < 600; ++frame) {
    frames.push_back(filled(3 * mib));
    step();
    if (frames.size() <= 100) continue;
    cudaFree(frames.front());
    frames.pop_front();
  }
}

void forgets_each_frame() {
  for (int frame = 0; frame < 1000; ++frame) {
    filled(6 * mib);
    step();
  }
}

void forgets_one_in_a_thousand() {
  for (int request = 1; request <= 30'000; ++request) {
    void* block = filled(8 * mib);
    if (request % 1000 != 0) cudaFree(block);
  }
}

void odd_sizes() {
  for (int tile = 0; tile < 440; ++tile) {
    filled(5 * mib / 4);
    filled(5 * mib / 2);
  }
}

std::size_t free_on_card() {
  std::size_t free = 0;
  std::size_t total = 0;
  cudaMemGetInfo(&free, &total);
  return free;
}

void load_and_unload(std::size_t bytes) {
  std::vector<void*> shards(24);
  for (void*& shard : shards) shard = filled(bytes / shards.size());
  for (void* shard : shards) cudaFree(shard);
}

// The neighbour stays until this process has ended.
void neighbour_took_the_room() {
  std::array<int, 2> go{};
  std::array<int, 2> done{};
  char byte = 0;
  if (pipe(go.data()) != 0 || pipe(done.data()) != 0) std::abort();
  if (fork() == 0) {
    close(go[1]);
    if (read(go[0], &byte, 1) == 1) filled(free_on_card() / 10 * 6);
    _exit(write(done[1], &byte, 1) == 1 && read(go[0], &byte, 1) == 0 ? 0 : 1);
  }
  close(done[1]);
  const std::size_t weights = free_on_card() / 10 * 6;
  for (int round = 0; round < 2; ++round) {
    load_and_unload(weights);
    free_on_card();
    sleep(1);
    if (write(go[1], &byte, 1) != 1 || read(done[0], &byte, 1) != 1) std::abort();
  }
}

}  // namespace

int main(int, char** arguments) {
  const std::map<std::string, void (*)()> jobs{
      {"buffers_then_frames", buffers_then_frames},
      {"tile_cache", tile_cache},
      {"frames_in_flight", frames_in_flight},
      {"forgets_each_frame", forgets_each_frame},
      {"forgets_one_in_a_thousand", forgets_one_in_a_thousand},
      {"odd_sizes", odd_sizes},
      {"neighbour_took_the_room", neighbour_took_the_room}};
  jobs.at(arguments[1])();
}
