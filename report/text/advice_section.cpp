// What to change.
#include "report/text/sections.hpp"

namespace cudapool {

void show_advice(const Report& report, Screen& screen) {
  for (const std::string& warning : report.warnings)
    screen.line("  Warned: " + warning, Screen::Tone::alert);
  for (const std::string& advice : report.advice) screen.line("  " + advice);
}

}  // namespace cudapool
