#include "test/sim/driver/shared_pages.hpp"

namespace cudapool::sim {

Share SharedPages::take(std::uint64_t bytes) {
  const std::uint64_t start = gaps_.take(bytes).value();
  for (auto page = round_down(start, page_bytes); page < start + bytes; page += page_bytes) {
    ++users_[page];
  }
  const Share share(this, [this, start, bytes](void*) { give(start, bytes); });
  return pages_.resize(users_.size() * page_bytes) ? share : nullptr;
}

void SharedPages::give(std::uint64_t start, std::uint64_t bytes) {
  for (auto page = round_down(start, page_bytes); page < start + bytes; page += page_bytes) {
    if (--users_[page] == 0) users_.erase(page);
  }
  gaps_.give(start, bytes);
  pages_.resize(users_.size() * page_bytes);
}

}  // namespace cudapool::sim
