#include "shim/platform/descriptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

namespace cudapool {
namespace {

constexpr std::array signals_of_failed_writes{SIGPIPE, SIGXFSZ};

bool becomes_writable(int number) {
  constexpr int patience_ms = 1000;
  pollfd waiter{number, POLLOUT, 0};
  return poll(&waiter, 1, patience_ms) > 0;
}

}  // namespace

std::optional<FileIdentity> FileIdentity::of_descriptor(int number) noexcept {
  struct stat status {};
  if (fstat(number, &status) != 0) return {};
  return FileIdentity{status.st_dev, status.st_ino};
}

std::optional<FileIdentity> FileIdentity::of_path(const char* path) noexcept {
  struct stat status {};
  if (stat(path, &status) != 0) return {};
  return FileIdentity{status.st_dev, status.st_ino};
}

Descriptor::Descriptor(int number) noexcept : number_(number) {
  if (number >= 0 && number <= STDERR_FILENO) {
    number_ = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(number);
  }
  if (number_ >= 0) identity_ = FileIdentity::of_descriptor(number_);
}

Descriptor::Descriptor(Descriptor&& other) noexcept
    : number_(std::exchange(other.number_, -1)), identity_(other.identity_) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  std::swap(identity_, other.identity_);
  return *this;
}

Descriptor::~Descriptor() {
  if (*this) close(number_);
}

int Descriptor::get() const noexcept {
  return number_ >= 0 && FileIdentity::of_descriptor(number_) == identity_ ? number_ : -1;
}

QuietWrites::QuietWrites() noexcept : errno_(errno) {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int number : signals_of_failed_writes) sigaddset(&blocked, number);
  pthread_sigmask(SIG_BLOCK, &blocked, &mask_);
  sigpending(&pending_);
}

QuietWrites::~QuietWrites() {
  sigset_t ours;
  sigemptyset(&ours);
  for (const int number : signals_of_failed_writes) {
    if (sigismember(&pending_, number) == 0) sigaddset(&ours, number);
  }
  const timespec at_once{};
  while (sigtimedwait(&ours, nullptr, &at_once) > 0) continue;
  pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  pthread_setcancelstate(cancel_state_, &cancel_state_);
  errno = errno_;
}

bool write_whole(int number, std::string_view text) noexcept {
  while (!text.empty()) {
    const ssize_t written = write(number, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR && (errno != EAGAIN || !becomes_writable(number))) {
      return false;
    }
  }
  return true;
}

std::string read_start_of(const std::string& path, std::size_t most_bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> piece{};
  while (text.size() < most_bytes) {
    const ssize_t length =
        read(file.get(), piece.data(), std::min(piece.size(), most_bytes - text.size()));
    if (length <= 0) break;
    text.append(piece.data(), static_cast<std::size_t>(length));
  }
  return text;
}

}  // namespace cudapool
