// The call sites of a PyTorch memory snapshot.
#pragma once

#include <stdexcept>
#include <unordered_map>

#include "profile/findings/units.hpp"
#include "tools/replay/foreign/pickle.hpp"
#include "trace/reader.hpp"

namespace cudapool {

// A pickle can name one list many times, so its size alone does not limit the work.
class Allowance {
 public:
  Allowance(std::uint64_t limit, const char* what) : limit_{limit}, what_{what} {}

  void spend(std::uint64_t amount) {
    spent_ += amount;
    if (spent_ > limit_)
      throw std::runtime_error("more than the limit of " + format_count(limit_) + " " + what_);
  }

 private:
  std::uint64_t limit_;
  const char* what_;
  std::uint64_t spent_ = 0;
};

class SnapshotSites {
 public:
  SnapshotSites(const Pickle& pickle, TraceFacts& facts) : pickle_{pickle}, facts_{facts} {}

  // Of a block, or of an entry of the history.
  SiteId site_of(Pickle::Value record);

 private:
  [[nodiscard]] std::string_view text_of(Pickle::Value frame, const char* key) const;
  [[nodiscard]] std::vector<Pickle::Value> telling_frames(Pickle::Value list) const;
  SiteId intern(Pickle::Value list);

  const Pickle& pickle_;
  TraceFacts& facts_;
  std::unordered_map<std::uint64_t, SiteId> by_list_;
  std::unordered_map<std::string, SiteId> by_content_;
  Allowance text_read_{8_GiB, "bytes of stacks"};
  Allowance text_kept_{256_MiB, "bytes of distinct stacks"};
};

}  // namespace cudapool
