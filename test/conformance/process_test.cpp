// A process's life: before main, across fork and exec, and on the way out.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "test/conformance/rig/child.hpp"
#include "test/conformance/rig/memory.hpp"

namespace conformance {
namespace {

constexpr const char* static_object_case = "static objects allocate before main and free after it";

class StaticObject {
 public:
  StaticObject() noexcept {
    const char* running = std::getenv(child_variable);
    if (running != nullptr && std::strcmp(running, static_object_case) == 0)
      cudaMalloc(&block, MiB);
  }
  ~StaticObject() {
    if (block == nullptr) return;
    const cudaError_t result = cudaFree(block);
    if (result != cudaSuccess && result != cudaErrorCudartUnloading) _exit(result);
  }

  void* block = nullptr;
};
StaticObject static_object;

// Threads that allocate and free until the end of the scope.
class Churners {
 public:
  Churners() {
    for (const Kind kind : {Kind::plain, Kind::plain, Kind::async}) {
      threads_.emplace_back([this, kind] {
        while (!stop_) {
          void* block = nullptr;
          if (try_allocate(kind, &block, 4 * KiB) != cudaSuccess) ++failures_;
          if (release(kind, block) != cudaSuccess) ++failures_;
          ++rounds_;
          std::this_thread::yield();
        }
      });
    }
    while (rounds_ < 30) std::this_thread::yield();
  }
  ~Churners() {
    stop_ = true;
    for (std::thread& thread : threads_) thread.join();
  }

  int failures() const { return failures_; }

 private:
  std::atomic<bool> stop_{false};
  std::atomic<int> rounds_{0};
  std::atomic<int> failures_{0};
  std::vector<std::thread> threads_;
};

// The exit status of a forked child that ends with `work`'s result.
template <class Work>
int in_fork(const Work& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(15);
    _exit(work());
  }
  REQUIRE(child > 0);
  return wait_for(child);
}

}  // namespace

TEST_CASE("fork and exec work before CUDA starts, and while other threads allocate", "[process]") {
  if (!in_own_process(6)) return;
  const auto use_gpu = [] {
    void* block = nullptr;
    return cudaMalloc(&block, KiB);
  };
  const auto exec = [] { return execl("/bin/sh", "sh", "-c", "exit 6", nullptr); };
  REQUIRE(in_fork(use_gpu) == cudaSuccess);

  const Gpu gpu;
  void* kept = allocate(Kind::plain, KiB);
  fill(kept, 250, KiB);
  warm_up(Kind::plain, KiB);
  // The parent's context is of no use to a child, whatever memory lies idle in it.
  REQUIRE(in_fork(use_gpu) == cudaErrorInitializationError);

  const Churners churners;
  for (int round = 0; round < 4; ++round) {
    REQUIRE(in_fork([] { return 5; }) == 5);
    REQUIRE(in_fork(exec) == 6);
  }
  REQUIRE(contents(kept, KiB) == 250);
  REQUIRE(churners.failures() == 0);
  exec();
}

TEST_CASE(static_object_case, "[exit]") {
  if (!in_own_process()) return;
  REQUIRE(static_object.block != nullptr);
  fill(static_object.block, 250, MiB);
  check_new_blocks_work(Kind::plain, MiB);
  CHECK(contents(static_object.block, MiB) == 250);
}

TEST_CASE("exit on another thread keeps its status, with blocks left and stderr closed", "[exit]") {
  if (!in_own_process(7)) return;
  const Gpu gpu;
  close(STDERR_FILENO);
  for (const Kind kind : {Kind::plain, Kind::async, Kind::pinned}) allocate(kind, KiB);
  on_another_thread([] {
    MUST(cudaFreeAsync(allocate_on(cudaStreamPerThread, KiB), cudaStreamPerThread));
    std::exit(7);
  });
}

GPU_CASE("a runtime loaded privately shares blocks with the linked one", "[driver]") {
  const std::string name =
      "libcudart.so." + (CUDART_VERSION < 12000 ? "11.0" : std::to_string(CUDART_VERSION / 1000));
  void* runtime = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (runtime == nullptr) return skip("needs the shared runtime on the library path");
  auto* their_malloc =
      reinterpret_cast<cudaError_t (*)(void**, size_t)>(dlsym(runtime, "cudaMalloc"));
  auto* their_free = reinterpret_cast<cudaError_t (*)(void*)>(dlsym(runtime, "cudaFree"));
  auto* their_error = reinterpret_cast<cudaError_t (*)()>(dlsym(runtime, "cudaGetLastError"));
  const Blocks neighbours(Kind::plain, 2, KiB);
  void* block = nullptr;
  MUST(their_malloc(&block, KiB));
  SUCCEEDS(cudaFree(block));
  SUCCEEDS(their_free(allocate(Kind::plain, KiB)));
  CHECK(their_free(inside(neighbours[1], 1)) == cudaErrorInvalidValue);
  CHECK(their_error() == cudaErrorInvalidValue);
  SUCCEEDS(cudaGetLastError());
}

}  // namespace conformance
