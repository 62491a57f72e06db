// Collects the live pages of the processes of one launch, so that their figures outlive them.
#pragma once

#include "allocator/report/report.hpp"
#include "tools/command/open_file.hpp"

namespace cudapool {

class RollCall {
 public:
  // Listens on an abstract socket, which has no file.
  RollCall();

  // The value for live_page::launcher_variable; empty if the system refused the socket.
  [[nodiscard]] const std::string& address() const { return address_; }
  // Readable when a process is waiting for admit().
  [[nodiscard]] int socket() const { return socket_.get(); }
  void admit();

  [[nodiscard]] bool anyone_answered() const { return answered_; }
  // The last report of each process that has ended and had allocated.
  std::vector<Report> last_reports();

 private:
  struct Member {
    int pid;
    OpenFile page;
  };

  void retire_the_ended();

  OpenFile socket_;
  std::string address_;
  bool answered_ = false;
  std::vector<Member> running_;
  std::vector<Report> ended_;
};

}  // namespace cudapool
