// Small programs for test_sites.py, which finds a line by its comment.
//   usage: scenes NAME [ARGUMENT...]
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr std::size_t mib = 1 << 20;
std::vector<std::string> words;

char* take(std::size_t bytes) {
  void* block = nullptr;
  cudaMalloc(&block, bytes);  // site: take
  return static_cast<char*>(block);
}

void churn(int rounds) {
  for (int round = 0; round < rounds; ++round) {
    void* block = nullptr;
    cudaMallocAsync(&block, mib, nullptr);
    cudaFreeAsync(block, nullptr);
  }
}

void every_kind() {
  void* block = nullptr;
  std::size_t pitch = 0;
  cudaMallocPitch(&block, &pitch, 1024, 4096);  // site: pitched
  cudaMallocAsync(&block, 3 * mib, nullptr);    // site: async
  cudaMallocHost(&block, 2 * mib);              // site: pinned
  cudaMallocManaged(&block, mib);               // site: managed
}

template <typename Value>
struct OnDevice {
  using value_type = Value;
  Value* allocate(std::size_t count) { return reinterpret_cast<Value*>(take(count)); }
  void deallocate(Value* block, std::size_t) { cudaFree(block); }
};

void through_the_standard_library() {
  std::vector<char, OnDevice<char>> buffer;
  buffer.reserve(8 * mib);  // site: vector
}

void kept_and_growing() {
  for (int layer = 0; layer < 20; ++layer) take(4 * mib);  // site: kept
  for (int step = 0; step < 30; ++step) {
    take(mib);  // site: growing
    churn(3);
  }
}

void reset() {
  take(5 * mib);  // site: dropped
  cudaDeviceReset();
  take(mib);
}

void unloaded() {
  for (const std::string& path : words) {
    void* library = dlopen(path.c_str(), RTLD_NOW);
    reinterpret_cast<bool (*)()>(dlsym(library, "make_table"))();
    dlclose(library);
    std::puts(dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD) == nullptr ? "unloaded" : "loaded");
  }
}

void bad_frees() {
  char* block = take(4096);  // site: victim
  char* freed = take(4096);
  cudaFree(freed);
  for (int again = 0; again < 3; ++again) cudaFree(freed);  // site: double
  cudaFreeAsync(block + 512, nullptr);                      // site: middle
  cudaFreeHost(block);                                      // site: wrong call
  cudaFree(nullptr);
  cudaFree(block);
}

// The arguments are a library and how deep its calls go.
void vendors() {
  void* library = dlopen(words.at(0).c_str(), RTLD_NOW);
  const auto create = reinterpret_cast<void (*)(int)>(dlsym(library, "vendor_create"));
  const int depth = std::stoi(words.at(1));
  for (int handle = 0; handle < 20; ++handle) create(depth);  // site: vendor
}

void capturing() {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaStreamCreate(&stream);
  unloaded();
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaStreamEndCapture(stream, &graph);
}

// The argument is the kind of memory. With a second, a plain block comes first.
void cycling() {
  const std::string& kind = words.at(0);
  for (int round = 0; round < 120; ++round) {
    void* block = nullptr;
    if (kind == "device") {
      cudaFree(take(100 * mib));
    } else if (kind == "async") {
      cudaMallocAsync(&block, 100 * mib, nullptr);
      cudaFreeAsync(block, nullptr);
      cudaDeviceSynchronize();
    } else if (kind == "managed") {
      cudaMallocManaged(&block, 8 * mib);
      cudaFree(block);
    } else {
      cudaHostAlloc(&block, 8 * mib, 0);
      cudaFreeHost(block);
    }
  }
}

void waiting() {
  const auto says = [](const char* word) { return std::ranges::count(words, word) != 0; };
  const auto work = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds{1}); };
  std::array<cudaStream_t, 2> streams{};
  for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  for (int round = 0; round < 120; ++round) {
    char* block = round == 0 || !says("no frees") ? take(mib) : nullptr;
    cudaStream_t stream = streams.at(says("two streams") ? round % 2 : 0);
    cudaLaunchHostFunc(stream, work, nullptr);
    cudaFree(block);
    if (says("waits anyway")) cudaStreamSynchronize(stream);
    if (says("host works")) work(nullptr);
  }
}

void exporting() {
  char* last = nullptr;
  for (int block = 0; block < 5; ++block) last = take(1100 * mib);
  cudaIpcMemHandle_t handle{};
  std::puts(cudaIpcGetMemHandle(&handle, last) == cudaSuccess ? "exported" : "refused");
}

// Each step is a little larger than the last, so no chunk serves twice.
void widening() {
  for (std::size_t step = 0; step < 30; ++step) {
    const std::array blocks{take((400 + 4 * step) * mib), take((200 + 4 * step) * mib),
                            take((100 + 4 * step) * mib), take((50 + 4 * step) * mib)};
    cudaIpcMemHandle_t handle{};
    if (!words.empty() && step == 0) cudaIpcGetMemHandle(&handle, blocks[0]);
    for (char* block : blocks) cudaFree(block);
  }
}

void probing() {
  for (std::size_t bytes = 1000; bytes > 900; --bytes) take(bytes * 1024 * mib);
}

// Every chunk keeps one small block.
void stranding() {
  std::vector<char*> blocks;
  while (blocks.size() < 64) blocks.push_back(take(mib));
  for (std::size_t index = 0; index < blocks.size(); index += 2) cudaFree(blocks[index]);
  take(8 * mib);
}

// The same blocks, with those that stay made first.
void long_lived_first() {
  std::vector<char*> blocks;
  while (blocks.size() < 64) blocks.push_back(take(mib));
  for (std::size_t index = 32; index < blocks.size(); ++index) cudaFree(blocks[index]);
  take(8 * mib);
}

// An array's memory is outside the pool, as another process's is.
void crowded() {
  const cudaChannelFormatDesc floats{32, 0, 0, 0, cudaChannelFormatKindFloat};
  cudaArray_t array = nullptr;
  cudaMallocArray(&array, &floats, 32768, 32768);
  take(13'000 * mib);
}

// 60 MiB at a steady pace.
void creeping() {
  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < 240; ++step) {
    std::this_thread::sleep_until(start + step * std::chrono::milliseconds{12});
    take(mib / 4);
  }
}

// The leaked block neither grows the pool nor raises the peak, and is one call in thousands.
void needle() {
  void* block = nullptr;
  cudaMallocAsync(&block, 256 * mib, nullptr);
  cudaFreeAsync(block, nullptr);
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds{2500};
  while (std::chrono::steady_clock::now() < end) {
    churn(5000);
    cudaMallocAsync(&block, 768, nullptr);  // site: needle
  }
}

void many_blocks() {
  for (int block = 0; block < 20'000; ++block) take(512);
}

void threads() {
  std::vector<std::thread> crew(4);
  for (std::thread& thread : crew) {
    thread = std::thread{[] {
      churn(200);
      take(mib);  // site: thread
    }};
  }
  for (std::thread& thread : crew) thread.join();
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, std::function<void()>> scenes{
      {"every_kind", every_kind},
      {"vector", through_the_standard_library},
      {"kept_and_growing", kept_and_growing},
      {"reset", reset},
      {"unloaded", unloaded},
      {"bad_frees", bad_frees},
      {"vendors", vendors},
      {"capturing", capturing},
      {"cycling", cycling},
      {"waiting", waiting},
      {"exporting", exporting},
      {"long_lived_first", long_lived_first},
      {"widening", widening},
      {"probing", probing},
      {"stranding", stranding},
      {"crowded", crowded},
      {"creeping", creeping},
      {"needle", needle},
      {"many_blocks", many_blocks},
      {"threads", threads}};
  if (count < 2 || !scenes.contains(arguments[1])) return 2;
  words.assign(arguments + 2, arguments + count);
  scenes.at(arguments[1])();
}
