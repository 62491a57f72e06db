// Calls the library from awkward places, for test_awkward_places.py.
//   usage: awkward small_stack
//          awkward mutex|heap|timer|per_thread exit|_exit|quick_exit NUMBER
// The second form exits with status 7 in a signal's handler: inside the NUMBERth mutex that the
// library takes, inside the NUMBERth malloc, or after NUMBER microseconds of allocating, on a
// stream of its own or on the per-thread one.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string_view>

extern "C" void* __libc_malloc(std::size_t bytes);

namespace {

constexpr std::size_t mib = 1 << 20;
constexpr int slept_too_long = 8;
constexpr int free_failed = 9;

std::string_view place;
std::string_view way;
void* kept = nullptr;
cudaStream_t stream = cudaStreamPerThread;
std::atomic<bool> heap_is_locked{false};
thread_local long calls_left = 0;
thread_local bool exiting = false;

template <typename Function>
Function* find(void* where, const char* name) {
  return reinterpret_cast<Function*>(dlsym(where, name));
}

bool is_librarys(const void* address) {
  Dl_info module{};
  return dladdr(address, &module) != 0 && std::strstr(module.dli_fname, "libcudapool") != nullptr;
}

// Names that take the demangler deep.
template <int depth, typename Inner = int>
struct Nested : Nested<depth - 1, Nested<0, Inner>> {};
template <typename Inner>
struct Nested<0, Inner> {
  static void* take(std::size_t bytes) {
    void* block = nullptr;
    cudaMalloc(&block, bytes);
    return block;
  }
};

// Not through the runtime, which no program may interrupt and call.
void churn(long rounds) {
  for (long round = 0; round < rounds; ++round) {
    CUdeviceptr block = 0;
    cuMemAllocAsync(&block, 512, stream);
    cuMemFreeAsync(block, stream);
  }
}

// With CUDAPOOL_LIMIT=64M: a warning, a post-mortem, a bad free and the C API.
void provoke_everything() {
  kept = Nested<40>::take(mib);
  churn(3);
  while (Nested<40>::take(4 * mib) != nullptr) cudaFree(Nested<40>::take(512));
  cudaFree(static_cast<char*>(kept) + 512);
  find<int()>(RTLD_DEFAULT, "cudapool_print_map")();
  find<int(const char*)>(RTLD_DEFAULT, "cudapool_write_report")("now.txt");
  find<int()>(RTLD_DEFAULT, "cudapool_trim")();
}

void run_on_a_small_stack() {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 16384);
  // A large frame could step over one page.
  pthread_attr_setguardsize(&small, mib);
  const auto work = [](void*) -> void* {
    cudaFree(nullptr);
    churn(200'000);
    provoke_everything();
    std::exit(7);
  };
  pthread_t thread{};
  if (pthread_create(&thread, &small, work, nullptr) == 0) pthread_join(thread, nullptr);
}

void leave(int) {
  exiting = true;
  alarm(10);
  if (way == "exit") std::exit(7);
  if (way == "quick_exit") std::quick_exit(7);
  _exit(7);
}

// As a static object's destructor does.
void free_what_was_kept() {
  if (exiting && cudaFree(kept) != cudaSuccess) _exit(free_failed);
}

void run_until_interrupted(long number) {
  std::signal(SIGUSR1, leave);
  if (place == "timer" || place == "per_thread") {
    if (place == "timer") cudaStreamCreate(&stream);
    cudaMallocAsync(&kept, 512, stream);
    churn(3);
    // Calls on the per-thread stream enter the driver, which no program may interrupt and call.
    if (place == "timer") {
      std::atexit(free_what_was_kept);
      std::at_quick_exit(free_what_was_kept);
    }
    pthread_t self = pthread_self();
    static const long delay = number;
    const auto interrupt = [](void* target) -> void* {
      usleep(delay);
      pthread_kill(*static_cast<pthread_t*>(target), SIGUSR1);
      return nullptr;
    };
    pthread_t thread{};
    pthread_create(&thread, nullptr, interrupt, &self);
    for (;;) churn(1000);
  }
  // The driver starts first: its own start is not safe to interrupt.
  cudaFree(nullptr);
  if (place == "mutex") std::atexit(free_what_was_kept);
  calls_left = number;
  provoke_everything();
  calls_left = 0;
}

}  // namespace

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static int (*real)(pthread_mutex_t*) = nullptr;
  if (real == nullptr) real = find<int(pthread_mutex_t*)>(RTLD_NEXT, "pthread_mutex_lock");
  const int error = real(mutex);
  if (calls_left > 0 && place == "mutex" && is_librarys(__builtin_return_address(0)) &&
      --calls_left == 0) {
    std::raise(SIGUSR1);
  }
  return error;
}

// A heap with one lock, which the interrupted call never gives up.
extern "C" void* malloc(std::size_t bytes) noexcept {
  while (heap_is_locked.load()) pause();
  if (calls_left > 0 && place == "heap" && --calls_left == 0) {
    heap_is_locked.store(true);
    std::raise(SIGUSR1);
  }
  return __libc_malloc(bytes);
}

// Adds up what the exiting thread asks for, which a busy machine doesn't change.
extern "C" int nanosleep(const timespec* time, timespec* left) {
  static thread_local long asked_ns = 0;
  if (exiting) asked_ns += time->tv_nsec;
  if (asked_ns > 600'000'000) syscall(SYS_exit_group, slept_too_long);
  errno = clock_nanosleep(CLOCK_MONOTONIC, 0, time, left);
  return errno == 0 ? 0 : -1;
}

int main(int count, char** arguments) {
  if (count == 2) run_on_a_small_stack();
  if (count != 4) return 2;
  place = arguments[1];
  way = arguments[2];
  run_until_interrupted(std::strtol(arguments[3], nullptr, 10));
}
