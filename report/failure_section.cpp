// The post-mortem of an allocation that failed.
#include "report/sections.hpp"
#include "report/totals.hpp"
#include "report/units.hpp"

namespace cudapool {

void show_post_mortem(const PostMortem& failure, Screen& screen) {
  constexpr std::size_t most_sites = 10;
  screen.line("cudapool: out of memory: " + format_bytes(failure.request_bytes) + " of " +
                  std::string{name_of(failure.kind)} + " memory on GPU " +
                  std::to_string(failure.device) + ", for " + site_name(failure.frames),
              Screen::Tone::alert);
  screen.line("  In the pool: " + format_bytes(failure.live_bytes) + " live in " +
              counted(failure.live_blocks, "block") + ", " + format_bytes(failure.idle_bytes) +
              " idle, " + format_bytes(failure.stranded_bytes) + " stranded");
  if (failure.total_bytes != 0 && traits_of(failure.kind).on_card()) {
    const std::string limit =
        failure.at_limit ? " under the limit of " + format_bytes(failure.limit_bytes) : "";
    screen.line("  Outside the pool: " + format_bytes(failure.outside_bytes) + " in use of " +
                format_bytes(failure.total_bytes) + "; " + format_bytes(failure.free_bytes) +
                " free" + limit);
  }
  screen.line("  Verdict: " + failure.verdict + ". " + failure.explanation, Screen::Tone::heading);
  show_leak_sites(failure.sites, screen, most_sites);
}

void show_last_failure(const Report& report, Screen& screen) {
  if (!report.last_failure) return;
  const PostMortem& failure = *report.last_failure;
  // A live run has printed all of it already.
  if (!report.replay_of.empty()) return show_post_mortem(failure, screen);
  screen.line("  Out of memory, for " + format_bytes(failure.request_bytes) + ": " +
                  failure.verdict + ". " + failure.explanation,
              Screen::Tone::alert);
}

}  // namespace cudapool
