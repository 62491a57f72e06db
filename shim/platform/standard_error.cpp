#include "shim/platform/standard_error.hpp"

#include <unistd.h>

#include "allocator/options/printable.hpp"
#include "allocator/options/rank.hpp"
#include "shim/platform/start.hpp"

namespace cudapool {
namespace {

// Once descriptor 2 is closed, the next file that the program opens takes its number. A terminal,
// or a file that is stdout as well, was put there on purpose.
bool stderr_takes_messages() {
  const auto now = FileIdentity::of_descriptor(STDERR_FILENO);
  return now && (now == stderr_at_start() || now == FileIdentity::of_descriptor(STDOUT_FILENO) ||
                 isatty(STDERR_FILENO) != 0);
}

}  // namespace

// The program may change its environment while another thread has something to say.
std::optional<int> own_rank() {
  static const std::optional<int> rank = find_job_place(environ).rank;
  return rank;
}

std::string message_line(std::string_view text) {
  const std::optional<int> rank = own_rank();
  return "cudapool: " + std::string{text} + (rank ? " (rank " + std::to_string(*rank) + ")" : "");
}

void say(std::string_view line) noexcept {
  const QuietWrites quiet;
  try {
    write_to_stderr(printable(message_line(line)) + "\n");
  } catch (const std::bad_alloc&) {
    write_to_stderr("cudapool: a message was lost for want of host memory\n");
  }
}

void write_to_stderr(std::string_view text) noexcept {
  const QuietWrites quiet;
  if (stderr_takes_messages()) write_whole(STDERR_FILENO, text);
}

}  // namespace cudapool
