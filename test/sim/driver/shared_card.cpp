#include "test/sim/driver/shared_card.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace cudapool::sim {
namespace {

// The lock's holder after F_GETLK. -1 if the call fails.
int lock_slot(int file, int command, std::size_t slot) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_start = static_cast<off_t>(slot);
  lock.l_len = 1;
  return fcntl(file, command, &lock) == 0 ? lock.l_pid : -1;
}

}  // namespace

SharedCard::SharedCard(const std::string& path)
    : file_{open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)} {
  void* pages = ftruncate(file_, sizeof(Slots)) == 0
                    ? mmap(nullptr, sizeof(Slots), PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0)
                    : MAP_FAILED;
  slots_ = static_cast<Slots*>(pages);
  while (own_ < std::tuple_size_v<Slots> && lock_slot(file_, F_SETLK, own_) != 0) ++own_;
  if (pages == MAP_FAILED || own_ == std::tuple_size_v<Slots>) {
    std::perror(("cudasim: CUDASIM_SHARED: " + path).c_str());
    std::_Exit(1);
  }
  publish(0);
}

SharedCard::Others SharedCard::others() const {
  Others others;
  for (std::size_t slot = 0; slot < slots_->size(); ++slot) {
    const std::uint64_t bytes = (*slots_)[slot].load();
    const int pid = bytes != 0 && slot != own_ ? lock_slot(file_, F_GETLK, slot) : 0;
    if (pid > 0) others = {others.bytes + bytes, pid};
  }
  return others;
}

}  // namespace cudapool::sim
