// The thread that answers neighbours. It is not the housekeeper, which may be reading symbols for
// seconds.
#pragma once

#include "ipc/neighbours.hpp"
#include "shim/platform/descriptor.hpp"

namespace cudapool {

class Listener {
 public:
  // With no socket or no thread, the process just can't be asked.
  void start(Neighbours& neighbours, Neighbours::Give give) noexcept;
  // Answers no more. Those who ask wait for the process to end.
  void dismiss() noexcept { stopped_.store(true); }
  // The same, after a short wait for an answer under way.
  void stop() noexcept;
  // In a forked child, which would else keep the name when this process has gone.
  void after_fork() noexcept { close(); }

 private:
  static void* run(void* self) noexcept;
  bool answer() noexcept;
  void listen() noexcept;
  void keep_a_spare() noexcept;
  void close() noexcept;

  Neighbours* neighbours_ = nullptr;
  Descriptor socket_;
  // Closed to make room for a request, in a program that has used up its descriptors.
  Descriptor spare_;
  Neighbours::Give give_;
  std::atomic<bool> stopped_{false};
  std::atomic<bool> at_work_{false};
};

}  // namespace cudapool
