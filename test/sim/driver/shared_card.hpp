// What each of the processes that share a card holds of it, in a file. No process waits for
// another, so one that is stopped holds up nobody.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

namespace cudapool::sim {

class SharedCard {
 public:
  struct Others {
    std::uint64_t bytes = 0;
    int pid = 0;  // of one that holds any
  };

  // Ends the process if the file can't be had.
  explicit SharedCard(const std::string& path);

  void publish(std::uint64_t bytes) { (*slots_)[own_].store(bytes); }
  Others others() const;

 private:
  // A process locks the byte with its slot's number for as long as it lives.
  using Slots = std::array<std::atomic<std::uint64_t>, 64>;

  int file_;
  Slots* slots_ = nullptr;
  std::size_t own_ = 0;
};

}  // namespace cudapool::sim
