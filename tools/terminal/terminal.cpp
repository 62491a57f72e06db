#include "tools/terminal/terminal.hpp"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "allocator/options/environment.hpp"
#include "allocator/options/printable.hpp"
#include "profile/run/secrets.hpp"

namespace cudapool {

bool is_terminal(std::FILE* stream) {
  return isatty(fileno(stream)) != 0 && find_variable(environ, "TERM") != "dumb";
}

TextStyle style_for(std::FILE* stream) {
  const bool refused = !find_variable(environ, "NO_COLOR").value_or("").empty();
  return {locale_is_utf8(environ), is_terminal(stream) && !refused};
}

void print(std::FILE* stream, std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  if (!written && stream != stderr)
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
}

void tell(std::string_view line) {
  print(stderr, "cudapool: " + printable(message_without_secrets(line)) + "\n");
}

}  // namespace cudapool
