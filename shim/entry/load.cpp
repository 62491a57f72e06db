// What happens in every process that the library is loaded into, whether or not it uses CUDA.
#include <cstdlib>

#include "shim/process/process.hpp"

namespace cudapool {
namespace {

// Unlike atexit, on_exit isn't tied to this library, so the report comes after the destructors of
// the libraries that were set up before it.
[[gnu::constructor]] void on_load() {
  remember_start();
  on_exit(
      [](int, void*) {
        if (Process* process = Process::running_at_exit(); process != nullptr) process->finish();
      },
      nullptr);
}

}  // namespace
}  // namespace cudapool

// AddressSanitizer stops a program whose first library is not its own, in case that one hides its
// malloc. This one doesn't.
extern "C"
    [[gnu::visibility("default"), gnu::no_sanitize("address", "thread", "undefined")]] const char*
    __asan_default_options() {
  return "verify_asan_link_order=0";
}
