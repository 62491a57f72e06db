#include "profile/verdicts/early_warning.hpp"

#include <cmath>

#include "allocator/options/spelling.hpp"
#include "profile/findings/site_names.hpp"
#include "profile/findings/units.hpp"

namespace cudapool {
namespace {

// Growth that has taken this many times the room that is left is no warm-up.
constexpr Bytes telling_multiple = 3;

std::string time_ahead(double seconds) {
  constexpr double day = 24 * 3600;
  constexpr double year = 365 * day;
  if (seconds < 2 * day) return format_seconds(seconds);
  if (seconds < 2 * year) return counted(std::llround(seconds / day), "day");
  return counted(std::llround(seconds / year), "year");
}

// A rise of a minute is believed two minutes ahead, one of ten minutes three hours ahead, and one
// of an hour always. So a leak of 1 MiB an hour is told within a day.
bool will_fill_in_time(const Occupancy& occupancy, Bytes room) {
  constexpr double longest_warm_up_seconds = 3600;
  constexpr double seconds_per_multiple = 30;
  const double reach = occupancy.seconds / seconds_per_multiple;
  return occupancy.seconds >= longest_warm_up_seconds ||
         static_cast<double>(room) <= static_cast<double>(occupancy.risen_bytes) * reach;
}

}  // namespace

bool will_fill(const Occupancy& occupancy, Bytes room) {
  // With nothing freed on the way it may be a model being loaded, so the warning comes later.
  constexpr Bytes set_up_multiple = 8;
  const Bytes multiple = occupancy.in_cycles ? telling_multiple : set_up_multiple;
  // A leak in large steps is told while about one more step fits.
  return occupancy.growing_bytes != 0 &&
         (room <= occupancy.growing_bytes / multiple || room < occupancy.step_bytes * 3 / 2 ||
          will_fill_in_time(occupancy, room));
}

std::string growth_warning(int device, Bytes live, Bytes room, const Occupancy& occupancy) {
  const std::string start = "memory on GPU " + std::to_string(device) + " keeps growing";
  const std::string state = format_bytes(live) + " is live and " + format_bytes(room) + " is left";
  const double rate = occupancy.bytes_per_second;
  if (rate == 0) return start + ", and will soon be full if this goes on: " + state;
  return start + ", by " + format_rate(rate) + ", and will be full in about " +
         time_ahead(static_cast<double>(room) / rate) + ": " + state;
}

std::string limit_warning(int device, const Parts& parts, Bytes limit) {
  // A context and some code come on top of any limit.
  const Bytes excess = minus_or_zero(parts.total(), limit);
  if (excess <= std::min(limit / 2, 2_GiB)) return {};
  std::vector<std::string> causes;
  for (const Part part : {Part::context, Part::modules, Part::streams, Part::graphs, Part::managed,
                          Part::unexplained}) {
    if (parts[part] == 0) continue;
    causes.push_back(std::string{part_names[static_cast<std::size_t>(part)]} + " " +
                     format_bytes(parts[part]));
  }
  if (causes.empty()) causes.emplace_back("idle memory in the driver's own pools");
  return "the process holds " + format_bytes(parts.total()) + " of GPU " + std::to_string(device) +
         ", well past CUDAPOOL_LIMIT (" + format_bytes(limit) +
         "), which can't bind these: " + join(causes, ", ");
}

// It comes from graphics or video interop, from private entry points, or from a handle that lives
// on only in a sparse array or a descriptor.
std::string unexplained_warning(int device, const Parts& parts) {
  // A context that was made unseen is unexplained from the start.
  const Bytes from_start = parts[Part::context] == 0 ? 1_GiB : 0;
  if (parts[Part::unexplained] < from_start + std::max(128_MiB, parts.total() / 20)) return {};
  return "unexplained memory on GPU " + std::to_string(device) + " has grown to " +
         format_bytes(parts[Part::unexplained]) +
         ": NVML shows it, and no call that cudapool knows took it";
}

}  // namespace cudapool
