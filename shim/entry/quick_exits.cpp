// The ways to exit that skip the exit handlers. Python's multiprocessing workers end through _exit.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "shim/driver/loader.hpp"
#include "shim/process/process.hpp"

namespace cudapool {
namespace {

// Found at load, since dlsym is safe neither in a signal handler nor in a child of vfork.
void (*next_exit)(int) = nullptr;

void leave_a_report() {
  if (Process* process = Process::running(); process != nullptr) process->finish_from_afar();
}

[[gnu::constructor]] void prepare_quick_exits() {
  next_exit = reinterpret_cast<void (*)(int)>(libc_dlsym()(RTLD_NEXT, "_exit"));
  // glibc's quick_exit reaches its own _exit, not the exported one.
  std::at_quick_exit(leave_a_report);
}

[[noreturn]] void report_and_exit(int status) {
  leave_a_report();
  if (next_exit != nullptr) next_exit(status);
  for (;;) syscall(SYS_exit_group, status);
}

}  // namespace
}  // namespace cudapool

extern "C" [[gnu::visibility("default")]] void _exit(int status) {
  cudapool::report_and_exit(status);
}

extern "C" [[gnu::visibility("default")]] void _Exit(int status) noexcept {
  cudapool::report_and_exit(status);
}
