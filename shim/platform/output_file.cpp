#include "shim/platform/output_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <thread>

#include "report/file/draft_file.hpp"

namespace cudapool {
namespace {

constexpr mode_t as_umask_allows = 0666;

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

WallTime to_wall_time(const timespec& time) {
  return WallTime{std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec}};
}

// Files are stamped by a clock that lags by a tick, and the start of a run is known only to a tick.
// A file written sooner than that would seem to be from an earlier run.
void wait_until_files_are_stamped_after(WallTime time) {
  constexpr int most_milliseconds = 30;
  for (int waited = 0; waited < most_milliseconds; ++waited) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (to_wall_time(now) >= time) return;
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

std::string with_tag(std::string path, const std::string& tag) {
  const std::size_t name = path.rfind('/') + 1;
  const std::size_t dot = path.rfind('.');
  return path.insert(dot != std::string::npos && dot > name ? dot : path.size(), "." + tag);
}

}  // namespace

OutputFile::OutputFile(std::string_view pattern, std::string_view variable)
    : run_start_(start_of_run(variable)) {
  const PathFacts facts = path_facts();
  path_ = with_links_followed(expand_path(pattern, facts));
  is_stream_ = names_a_stream(path_);
  // Containers that share a folder may share a host name and a pid too.
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  draft_suffix_ = std::to_string(facts.pid) + "-" + std::to_string(now) + ".tmp";
}

void OutputFile::replace(std::string_view text) {
  if (is_stream_) return append_to_stream(text);
  if (!claimed_) wait_until_files_are_stamped_after(run_start_);

  const std::string draft = path_.substr(0, path_.rfind('/') + 1) + ".cudapool-" + draft_suffix_;
  Descriptor file(open_draft(draft, path_));
  if (!file) throw_errno();
  try {
    flock(file.get(), LOCK_EX | LOCK_NB);
    if (!write_whole(file.get(), text)) throw_errno();
    if (!claimed_) {
      claim_a_path(draft, file.get());
    } else if (rename(draft.c_str(), path_.c_str()) != 0) {
      throw_errno();
    }
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
  held_ = std::move(file);
}

void OutputFile::append_to_stream(std::string_view text) const {
  // A pipe that nobody reads must not hold up the program's exit.
  const Descriptor stream(
      open(path_.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!stream || !write_whole(stream.get(), text)) throw_errno();
}

void OutputFile::claim_a_path(const std::string& draft, int file) {
  constexpr int most_attempts = 10'000;
  const std::string pid = std::to_string(getpid());
  std::string path = path_;
  for (int attempt = 1; !claim(path, draft, file); ++attempt) {
    if (attempt == most_attempts) throw std::system_error(EEXIST, std::generic_category());
    path = with_tag(path_, attempt == 1 ? pid : pid + "-" + std::to_string(attempt));
  }
  path_ = std::move(path);
  claimed_ = true;
}

bool OutputFile::claim(const std::string& path, const std::string& draft, int file) const {
  if (link(draft.c_str(), path.c_str()) == 0) {
    unlink(draft.c_str());
    return true;
  }
  // Either there is a file, or this file system has no hard links.
  const Descriptor old(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, as_umask_allows));
  struct stat status {};
  if (!old || fstat(old.get(), &status) != 0) throw_errno();
  const bool held = flock(old.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  const bool from_this_run = status.st_size > 0 && to_wall_time(status.st_mtim) >= run_start_;
  const bool replaced =
      FileIdentity::of_path(path.c_str()) != FileIdentity::of_descriptor(old.get());
  if (held || from_this_run || replaced) return false;
  if (path != path_ && status.st_size > 0) copy_permissions(path, file);
  if (rename(draft.c_str(), path.c_str()) != 0) throw_errno();
  return true;
}

}  // namespace cudapool
