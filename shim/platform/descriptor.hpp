// File descriptors in a process that belongs to someone else.
#pragma once

#include <sys/stat.h>

#include <csignal>
#include <optional>
#include <string>
#include <string_view>

namespace cudapool {

struct FileIdentity {
  dev_t device = 0;
  ino_t inode = 0;

  static std::optional<FileIdentity> of_descriptor(int number) noexcept;
  static std::optional<FileIdentity> of_path(const char* path) noexcept;
  bool operator==(const FileIdentity&) const = default;
};

// Never 0, 1 or 2, which the program may write to though it has closed them. Programs also close
// descriptors wholesale and reuse the numbers, so this lets go of one that has become another file.
class Descriptor {
 public:
  Descriptor() = default;
  // Takes the result of a call such as open, and keeps errno if that failed.
  explicit Descriptor(int number) noexcept;
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  // -1 if it is not, or no longer, ours.
  [[nodiscard]] int get() const noexcept;
  explicit operator bool() const noexcept { return get() >= 0; }

 private:
  int number_ = -1;
  std::optional<FileIdentity> identity_;
};

// While one lives, a failed write on this thread raises no SIGPIPE or SIGXFSZ and the thread is not
// cancelled. It puts errno back at its end.
class QuietWrites {
 public:
  QuietWrites() noexcept;
  QuietWrites(const QuietWrites&) = delete;
  QuietWrites& operator=(const QuietWrites&) = delete;
  ~QuietWrites();

 private:
  int errno_;
  int cancel_state_ = 0;
  sigset_t mask_{};
  sigset_t pending_{};
};

// False, with errno set, if some of it could not be written.
bool write_whole(int number, std::string_view text) noexcept;

// Empty if it cannot be read.
std::string read_start_of(const std::string& path, std::size_t most_bytes);

}  // namespace cudapool
