#include "tools/launch/roll_call.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "profile/findings/totals.hpp"
#include "tools/launch/live.hpp"

namespace cudapool {
namespace {

OpenFile receive_descriptor(int connection) {
  // The sender writes straight after it connects.
  const timeval patience{2, 0};
  setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

  int number = -1;
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof number)> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), CMSG_LEN(sizeof number), 0};
  if (recvmsg(connection, &message, MSG_CMSG_CLOEXEC) <= 0) return {};
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return {};
  std::memcpy(&number, CMSG_DATA(header), sizeof number);
  return OpenFile(number);
}

}  // namespace

RollCall::RollCall() : socket_(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  // Given only the family, the kernel picks an unused abstract name.
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  if (bind(socket(), generic, sizeof address.sun_family) != 0 || listen(socket(), SOMAXCONN) != 0 ||
      getsockname(socket(), generic, &length) != 0) {
    socket_ = {};
    return;
  }
  address_.assign(address.sun_path + 1, length - offsetof(sockaddr_un, sun_path) - 1);
}

void RollCall::admit() {
  while (const OpenFile connection{accept4(socket(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) continue;
    // Root's program may have given up its rights.
    if (peer.uid != geteuid() && geteuid() != 0) continue;
    ++answers_;
    retire_the_ended();
    if (OpenFile page = receive_descriptor(connection.get()))
      running_.push_back({peer.pid, std::move(page)});
  }
}

void RollCall::retire_the_ended() {
  std::erase_if(running_, [this](const Member& member) {
    if (!has_ended(member.pid)) return false;
    auto report = read_live_page(member.page);
    if (!report) ++unheard_;
    if (report && report->complete && !holds_anything(*report)) ++ended_idle_;
    if (report && holds_anything(*report)) ended_.push_back(std::move(*report));
    return true;
  });
}

std::vector<Report> RollCall::last_reports() {
  admit();
  retire_the_ended();
  return ended_;
}

std::vector<Report> RollCall::reports_of_running() const {
  std::vector<Report> reports;
  for (const Member& member : running_) {
    if (auto report = read_live_page(member.page)) reports.push_back(std::move(*report));
  }
  return reports;
}

}  // namespace cudapool
