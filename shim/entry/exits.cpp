// The ways to exit. Programs call each of them in signal handlers, and Python's multiprocessing
// workers end through _exit.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "shim/platform/loader.hpp"
#include "shim/process/process.hpp"

namespace cudapool {
namespace {

// Found at load, since dlsym is safe neither in a signal handler nor in a child of vfork.
using Exit = void (*)(int);
Exit next_exit = nullptr;
Exit next_quick_exit = nullptr;
Exit next_bare_exit = nullptr;

Exit find_exit(const char* name) { return reinterpret_cast<Exit>(libc_dlsym()(RTLD_NEXT, name)); }

void leave_a_report() {
  if (Process* process = Process::running_at_exit(); process != nullptr)
    process->finish_from_afar();
}

[[gnu::constructor]] void prepare_exits() {
  next_exit = find_exit("exit");
  next_quick_exit = find_exit("quick_exit");
  next_bare_exit = find_exit("_exit");
  // glibc's quick_exit reaches its own _exit, not the exported one.
  std::at_quick_exit(leave_a_report);
}

[[noreturn]] void report_and_exit(int status) {
  leave_a_report();
  if (next_bare_exit != nullptr) next_bare_exit(status);
  for (;;) syscall(SYS_exit_group, status);
}

// The program's exit handlers may call CUDA, and would wait for a lock that this thread holds.
// Another library's constructor may exit before this one's has run.
[[noreturn]] void exit_through(Exit next, const char* name, int status) {
  Process::begin_exit();
  (next != nullptr ? next : find_exit(name))(status);
  __builtin_unreachable();
}

}  // namespace
}  // namespace cudapool

extern "C" [[gnu::visibility("default")]] void exit(int status) noexcept {
  cudapool::exit_through(cudapool::next_exit, "exit", status);
}

extern "C" [[gnu::visibility("default")]] void quick_exit(int status) noexcept {
  cudapool::exit_through(cudapool::next_quick_exit, "quick_exit", status);
}

extern "C" [[gnu::visibility("default")]] void _exit(int status) {
  cudapool::report_and_exit(status);
}

extern "C" [[gnu::visibility("default")]] void _Exit(int status) noexcept {
  cudapool::report_and_exit(status);
}
