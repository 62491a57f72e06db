// Collects the live pages of the processes of one launch, so that their figures outlive them.
#pragma once

#include "report/file/open_file.hpp"
#include "report/model/report.hpp"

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

  // The last report of each process that has ended and had allocated.
  std::vector<Report> last_reports();
  [[nodiscard]] std::vector<Report> reports_of_running() const;
  [[nodiscard]] std::size_t unheard() const { return unheard_; }
  // After that: whether it is certain that no process allocated.
  [[nodiscard]] bool nobody_allocated() const { return socket_ && answers_ == ended_idle_; }

 private:
  struct Member {
    int pid;
    OpenFile page;
  };

  void retire_the_ended();

  OpenFile socket_;
  std::string address_;
  std::size_t answers_ = 0;
  std::size_t ended_idle_ = 0;
  std::size_t unheard_ = 0;
  std::vector<Member> running_;
  std::vector<Report> ended_;
};

}  // namespace cudapool
