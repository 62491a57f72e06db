// Preloaded, this holds up the thread that answers a neighbour as it gives a chunk back.
// INTERRUPTION is a signal's number, or 0 to wait until the file "go on" exists.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string_view>

extern "C" void cudasim_before_call(const char* symbol) {
  if (std::string_view{symbol} != "cuMemFreeAsync" || gettid() == getpid()) return;
  close(creat("interrupted", 0600));
  kill(getpid(), static_cast<int>(std::strtol(std::getenv("INTERRUPTION"), nullptr, 10)));
  while (access("go on", F_OK) != 0) usleep(1000);
}
