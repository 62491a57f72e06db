// How one of a user's processes asks the others for their idle memory. Each listens on an abstract
// Unix socket, which leaves nothing behind however it ends, in the first of that user's slots that
// is free. Both ends check that the other is the same user's.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "allocator/base/bytes.hpp"

namespace cudapool {

class Neighbours {
 public:
  // These two go over the socket.
  enum class Request : std::uint8_t { room, trim, census };
  // Why a framework's cache was left as it is.
  enum class Obstacle : std::uint8_t { none, python_is_busy, capturing };

  struct Gift {
    Bytes bytes = 0;
    Obstacle obstacle = Obstacle::none;
  };
  struct Answer {
    int pid = 0;
    std::optional<Gift> given;  // nothing if it is stopped, or took too long
  };
  // Gives nothing if the process has no memory on the card of that UUID, or on any if it is empty.
  using Give = std::function<std::optional<Gift>(std::string_view uuid, Request request)>;

  // A socket for `answer`, or -1.
  int listen() noexcept;
  // Answers one request, once the socket is readable. False if it can't take the request, as when
  // there is no descriptor for it.
  static bool answer(int socket, const Give& give) noexcept;

  // An empty `uuid` means every card, and a `pid` of 0 every other process. Those that it doesn't
  // concern are left out. Throws std::bad_alloc.
  std::vector<Answer> ask(std::string_view uuid, int pid = 0, Request request = Request::room);

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int slots = 256;

  std::atomic<int> own_slot_{-1};
  std::array<std::atomic<Clock::time_point>, slots> not_awaited_until_{};
};

}  // namespace cudapool
