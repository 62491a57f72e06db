#include "shim/process/listener.hpp"

#include <poll.h>

#include "allocator/base/timed_wait.hpp"
#include "shim/platform/quiet_thread.hpp"

namespace cudapool {

void Listener::start(Neighbours& neighbours, Neighbours::Give give) noexcept {
  const QuietWrites not_cancelled;
  give_ = std::move(give);
  socket_ = Descriptor{neighbours.listen()};
  const auto thread = socket_ ? start_quiet_thread(&Listener::run, this) : std::nullopt;
  thread ? void(pthread_detach(*thread)) : void(socket_ = {});
}

void* Listener::run(void* self) noexcept {
  auto& listener = *static_cast<Listener*>(self);
  pthread_setname_np(pthread_self(), "cudapool-listen");
  // The program may close the socket, and give its number to a file of its own.
  for (pollfd watched{listener.socket_.get(), POLLIN, 0}; watched.fd >= 0;) {
    poll(&watched, 1, -1);
    watched.fd = listener.socket_.get();
    listener.at_work_.store(true);
    if (listener.stopped_.load()) watched.fd = -1;
    if (watched.fd >= 0) Neighbours::answer(watched.fd, listener.give_);
    listener.at_work_.store(false);
    // With no descriptor to spare, the request stays there to be polled again.
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  return nullptr;
}

void Listener::stop() noexcept {
  constexpr std::chrono::seconds longest_wait{2};
  dismiss();
  wait_until([this] { return !at_work_.load(); }, longest_wait);
}

}  // namespace cudapool
