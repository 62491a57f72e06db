#include "shim/process/listener.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "allocator/base/timed_wait.hpp"
#include "shim/platform/quiet_thread.hpp"

namespace cudapool {

void Listener::start(Neighbours& neighbours, Neighbours::Give give) noexcept {
  const QuietWrites not_cancelled;
  neighbours_ = &neighbours;
  give_ = std::move(give);
  listen();
  const auto thread = socket_ ? start_quiet_thread(&Listener::run, this) : std::nullopt;
  thread ? void(pthread_detach(*thread)) : close();
}

void Listener::listen() noexcept {
  socket_ = Descriptor{neighbours_->listen()};
  keep_a_spare();
}

// A socket has an identity of its own, so Descriptor can tell if the program has taken its number.
void Listener::keep_a_spare() noexcept {
  spare_ = Descriptor{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)};
}

void Listener::close() noexcept {
  socket_ = {};
  spare_ = {};
}

bool Listener::answer() noexcept {
  at_work_.store(true);
  spare_ = {};
  const bool is_taken = stopped_.load() || Neighbours::answer(socket_.get(), give_);
  keep_a_spare();
  at_work_.store(false);
  return is_taken;
}

void* Listener::run(void* self) noexcept {
  auto& listener = *static_cast<Listener*>(self);
  pthread_setname_np(pthread_self(), "cudapool-listen");
  // The program may close the socket, and give its number to a file of its own.
  while (listener.socket_ && !listener.stopped_.load()) {
    pollfd watched{listener.socket_.get(), POLLIN, 0};
    poll(&watched, 1, -1);
    if (!listener.socket_ || listener.answer()) continue;
    // Only closing the socket sends away those whose requests can't be taken.
    listener.close();
    while (!listener.socket_ && !listener.stopped_.load()) {
      std::this_thread::sleep_for(std::chrono::seconds{1});
      listener.listen();
    }
  }
  return nullptr;
}

void Listener::stop() noexcept {
  constexpr std::chrono::seconds longest_wait{2};
  dismiss();
  wait_until([this] { return !at_work_.load(); }, longest_wait);
}

}  // namespace cudapool
