#include "shim/platform/start.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstring>

#include "allocator/options/environment.hpp"
#include "allocator/options/rank.hpp"
#include "allocator/options/spelling.hpp"
#include "shim/platform/kept_errno.hpp"

namespace cudapool {
namespace {

using std::chrono::nanoseconds;

struct Start {
  pid_t pid = 0;
  WallTime time;
  nanoseconds since_boot{};
  std::optional<FileIdentity> standard_error;
  std::array<char, PATH_MAX> folder{};
};

constinit Start remembered_start;
pthread_once_t start_is_remembered = PTHREAD_ONCE_INIT;

nanoseconds time_since_boot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds{now.tv_sec} + nanoseconds{now.tv_nsec};
}

const Start& the_start() {
  remember_start();
  return remembered_start;
}

struct Lineage {
  pid_t parent = 0;
  nanoseconds born{};  // since boot, rounded up to the kernel's tick
};

std::optional<Lineage> lineage_of(pid_t pid) {
  const std::string status = read_start_of("/proc/" + std::to_string(pid) + "/stat", 4096);
  // The name comes second, in brackets, and may hold anything. See proc(5) for the rest.
  const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), " ");
  constexpr std::size_t parent_field = 1;
  constexpr std::size_t start_field = 19;
  if (fields.size() <= start_field) return {};
  const auto number = [&](std::size_t field) {
    std::int64_t value = 0;
    std::from_chars(fields[field].data(), fields[field].data() + fields[field].size(), value);
    return value;
  };
  // Some sandboxes give 0 for every start time.
  if (number(start_field) == 0) return {};
  const nanoseconds tick = nanoseconds{std::chrono::seconds{1}} / sysconf(_SC_CLK_TCK);
  return Lineage{static_cast<pid_t>(number(parent_field)), (number(start_field) + 1) * tick};
}

bool is_in_parallel_job(const JobPlace& place) {
  return place.rank.value_or(0) > 0 || place.ranks.value_or(1) > 1;
}

// Judged by the environment that the ancestor was started with: a shell in which the user exported
// the variable is not part of the run.
bool shares_run(pid_t ancestor, std::string_view variable) {
  std::string text = read_start_of("/proc/" + std::to_string(ancestor) + "/environ", 2_MiB);
  std::vector<char*> theirs;
  for (std::size_t at = 0; at < text.size(); at += std::strlen(theirs.back()) + 1)
    theirs.push_back(&text[at]);
  theirs.push_back(nullptr);

  const auto value = find_variable(theirs.data(), variable);
  if (value && value == find_variable(environ, variable)) return true;
  const JobPlace place = find_job_place(theirs.data());
  return is_in_parallel_job(place) && place.rank == find_job_place(environ).rank;
}

// A forked child inherits what its parent remembered.
nanoseconds birth_since_boot() {
  const Start& start = the_start();
  if (start.pid == getpid()) return start.since_boot;
  try {
    if (const auto own = lineage_of(getpid())) return own->born;
  } catch (const std::bad_alloc&) {
    return start.since_boot;
  }
  return start.since_boot;
}

WallTime wall_time_at(nanoseconds since_boot) {
  return the_start().time + (since_boot - the_start().since_boot);
}

}  // namespace

void remember_start() noexcept {
  pthread_once(&start_is_remembered, [] {
    const KeptErrno kept;
    Start& start = remembered_start;
    start.pid = getpid();
    start.since_boot = time_since_boot();
    start.time = std::chrono::system_clock::now();
    start.standard_error = FileIdentity::of_descriptor(STDERR_FILENO);
    if (getcwd(start.folder.data(), start.folder.size()) == nullptr) start.folder[0] = '\0';
  });
}

double seconds_since_start() noexcept {
  const nanoseconds born = birth_since_boot();
  return std::chrono::duration<double>(std::max(time_since_boot(), born) - born).count();
}

std::optional<FileIdentity> stderr_at_start() noexcept { return the_start().standard_error; }

PathFacts path_facts() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  return {getpid(), host.data(),
          std::chrono::system_clock::to_time_t(wall_time_at(birth_since_boot())),
          the_start().folder.data(), environ};
}

WallTime start_of_run(std::string_view variable) {
  const bool in_parallel_job = is_in_parallel_job(find_job_place(environ));
  // All processes of a run must find the same time, so their own finer clocks are a last resort.
  std::optional<nanoseconds> earliest;
  // The process's own birth counts too: it may have come here through exec.
  pid_t pid = getpid();
  while (const auto lineage = lineage_of(pid)) {
    const bool in_run = pid == getpid() || shares_run(pid, variable);
    if (in_run || in_parallel_job)
      earliest = std::min(earliest.value_or(lineage->born), lineage->born);
    if (!in_run) break;
    pid = lineage->parent;
  }
  return wall_time_at(earliest.value_or(the_start().since_boot));
}

}  // namespace cudapool
