// Keeps a program that fails on purpose, again and again, from flooding its own log.
#pragma once

#include <algorithm>
#include <cstdint>

namespace cudapool {

// A few different messages pass at once. After that, and for a repeat, the pause keeps doubling.
class Throttle {
 public:
  bool lets_through(std::uint64_t subject, std::int64_t now_ms) noexcept {
    constexpr int at_once = 3;
    constexpr std::int64_t longest_pause_ms = 3'600'000;
    const bool is_news = passed_ == 0 || (passed_ < at_once && subject != subject_);
    if (!is_news) {
      if (now_ms - last_ms_ < pause_ms_) return false;
      pause_ms_ = std::min(2 * pause_ms_, longest_pause_ms);
    }
    ++passed_;
    subject_ = subject;
    last_ms_ = now_ms;
    return true;
  }

 private:
  std::int64_t passed_ = 0;
  std::uint64_t subject_ = 0;
  std::int64_t last_ms_ = 0;
  std::int64_t pause_ms_ = 10'000;
};

}  // namespace cudapool
