// The post-mortem of an allocation that failed.
#include <ranges>

#include "allocator/options/spelling.hpp"
#include "profile/findings/totals.hpp"
#include "profile/findings/units.hpp"
#include "report/text/sections.hpp"

namespace cudapool {

namespace {

// A call that makes a stream, a graph or a module doesn't say how much it needs.
std::string request_of(const PostMortem& failure) {
  const std::string name{name_of(failure.kind)};
  if (failure.request_bytes == 0) return "a " + name;
  const std::string size = format_bytes(failure.request_bytes);
  return traits_of(failure.kind).is_nested() ? "a " + name + " of " + size
                                             : size + " of " + name + " memory";
}

void show_card_at_failure(const PostMortem& failure, Screen& screen) {
  const std::string limit =
      failure.at_limit ? " under the limit of " + format_bytes(failure.limit_bytes) : "";
  const std::string users = failure.own_bytes == 0 && failure.others_bytes == 0
                                ? format_bytes(failure.outside_bytes) + " outside the pool"
                                : format_bytes(failure.own_bytes) + " this process, " +
                                      format_bytes(failure.others_bytes) + " others";
  screen.line("  On the card: " + users + ", of " + format_bytes(failure.total_bytes) + "; " +
              format_bytes(failure.free_bytes) + " free" + limit);
  constexpr std::size_t most_neighbours = 4;
  std::vector<std::string> names;
  for (const Neighbour& other : failure.neighbours | std::views::take(most_neighbours)) {
    names.push_back(format_bytes(other.bytes) + " pid " + std::to_string(other.pid) +
                    (other.name.empty() ? "" : " (" + other.name + ")"));
  }
  if (names.size() < failure.neighbours.size())
    names.push_back("and " + std::to_string(failure.neighbours.size() - names.size()) + " more");
  if (!names.empty()) screen.line("  The others: " + join(names, ", "));
}

std::string shortfall_of(const PostMortem& failure) {
  std::string missing = "It lacked at least " + format_bytes(failure.missing_bytes) + ".";
  if (failure.spill_bytes == 0) return missing;
  return missing + " To go on, slowly, in host memory, try CUDAPOOL_SPILL=" +
         spell_size(failure.spill_bytes) + ".";
}

}  // namespace

void show_post_mortem(const PostMortem& failure, std::optional<int> rank, Screen& screen) {
  constexpr std::size_t most_sites = 6;
  screen.line("cudapool: " + (rank ? "rank " + std::to_string(*rank) + " ran " : "") +
                  "out of memory: " + request_of(failure) + " on GPU " +
                  std::to_string(failure.device) + ", for " + site_name(failure.frames),
              Screen::Tone::alert);
  screen.line("  Verdict: " + failure.verdict + ". " + failure.explanation, Screen::Tone::heading);
  const bool is_padded = failure.padding_bytes > failure.live_bytes / 100;
  screen.line("  Held: " + format_bytes(failure.live_bytes) + " live, " +
              format_bytes(failure.idle_bytes) + " idle, " + format_bytes(failure.stranded_bytes) +
              " stranded" +
              (is_padded ? ", " + format_bytes(failure.padding_bytes) + " of padding" : ""));
  if (failure.total_bytes != 0 && competes_for_card(failure.kind)) {
    show_card_at_failure(failure, screen);
  }
  show_roles(failure.roles, screen);
  show_main_sites(failure.sites, failure.live_bytes, most_sites, true, screen);
  if (!failure.remedy.empty()) screen.line("  " + failure.remedy);
  if (failure.missing_bytes != 0) screen.line("  " + shortfall_of(failure));
}

void show_last_failure(const Report& report, Screen& screen) {
  if (!report.last_failure) return;
  const PostMortem& failure = *report.last_failure;
  const Bytes bytes = failure.request_bytes;
  const std::string request = bytes != 0 ? format_bytes(bytes) : request_of(failure);
  if (failure.recovered) {
    screen.line("  The program recovered from its last failure, which was for " + request + " (" +
                failure.verdict + ").");
  } else if (screen.style().repeats_post_mortem) {
    show_post_mortem(failure, report.rank, screen);
  } else {
    screen.line(
        "  Out of memory, for " + request + ": " + failure.verdict + ". " + failure.explanation,
        Screen::Tone::alert);
  }
}

}  // namespace cudapool
