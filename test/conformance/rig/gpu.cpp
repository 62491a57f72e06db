#include "test/conformance/rig/gpu.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <string>

namespace conformance {
namespace {

std::array<char, 256> last_words;

void end_hung_process(int /*signal*/) {
  [[maybe_unused]] auto written =
      write(STDOUT_FILENO, last_words.data(), std::strlen(last_words.data()));
  _exit(124);
}

void* find_in_driver(const char* name, decltype(&dlsym) look_up) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  REQUIRE(driver != nullptr);
  void* symbol = look_up(driver, name);
  CAPTURE(name);
  REQUIRE(symbol != nullptr);
  return symbol;
}

}  // namespace

void start_watchdog() {
  constexpr unsigned seconds = 30;
  std::fflush(stdout);
  std::snprintf(last_words.data(), last_words.size(), "\nFAILED: no end after %u s: %s\n", seconds,
                Catch::getResultCapture().getCurrentTestName().c_str());
  std::signal(SIGALRM, end_hung_process);
  alarm(seconds);
}

Gpu::Gpu() {
  start_watchdog();
  MUST(cudaSetDevice(0));
  MUST(cudaFree(nullptr));
  cudaGetLastError();
}

Gpu::~Gpu() {
  cudaSetDevice(0);
  cudaDeviceSynchronize();
  cudaGetLastError();
}

void skip(const char* reason) {
  std::printf("SKIPPED: %s (%s)\n", Catch::getResultCapture().getCurrentTestName().c_str(), reason);
}

bool needs_peer_gpus() {
  int count = 0;
  int can_access = 0;
  MUST(cudaGetDeviceCount(&count));
  if (count > 1) MUST(cudaDeviceCanAccessPeer(&can_access, 1, 0));
  if (can_access == 0) skip("needs two GPUs with peer access");
  return can_access != 0;
}

bool needs_ipc_and_sync_memops() {
  const char* backing = std::getenv("CUDAPOOL_BACKING");
  const bool has_pages = backing != nullptr && std::string_view{backing} == "pages";
  if (!has_pages && std::getenv("CUDAPOOL_SPILL") == nullptr) return true;
  skip("pages and spilled blocks refuse IPC handles and SYNC_MEMOPS");
  return false;
}

bool needs_driver(int version) {
  int installed = 0;
  MUST(cuDriverGetVersion(&installed));
  if (installed < version) skip(("needs driver version " + std::to_string(version)).c_str());
  return installed >= version;
}

void* driver_symbol(const char* name) { return find_in_driver(name, &dlsym); }

void* unhooked_symbol(const char* name) {
  void* libc_dlsym = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5");
  return find_in_driver(name, reinterpret_cast<decltype(&dlsym)>(libc_dlsym));
}

}  // namespace conformance
