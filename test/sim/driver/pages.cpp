#include "test/sim/driver/pages.hpp"

#include <algorithm>

namespace cudapool::sim {

bool Budget::charge(std::uint64_t bytes) {
  if (bytes > free_bytes()) return false;
  used_ += bytes;
  peak_ = std::max(peak_, used_);
  if (shared_) shared_->publish(used_);
  return true;
}

void Budget::refund(std::uint64_t bytes) {
  used_ -= bytes;
  if (shared_) shared_->publish(used_);
}

bool Ballast::resize(std::uint64_t bytes) {
  if (bytes > budget_.capacity()) return false;
  bytes = round_up(bytes, page_bytes);
  if (bytes > bytes_ && !budget_.charge(bytes - bytes_)) return false;
  if (bytes < bytes_) budget_.refund(bytes_ - bytes);
  bytes_ = bytes;
  return true;
}

std::optional<std::uint64_t> Gaps::take(std::uint64_t bytes) {
  if (bytes >= too_long_) return std::nullopt;
  for (auto gap = ends_.begin(); gap != ends_.end(); ++gap) {
    const auto [start, end] = *gap;
    if (end - start < bytes) continue;
    ends_.erase(gap);
    if (start + bytes < end) ends_[start + bytes] = end;
    return start;
  }
  too_long_ = bytes;
  return std::nullopt;
}

void Gaps::give(std::uint64_t start, std::uint64_t bytes) {
  const auto following = ends_.extract(start + bytes);
  const std::uint64_t end = following ? following.mapped() : start + bytes;
  const auto above = ends_.upper_bound(start);
  if (above != ends_.begin() && std::prev(above)->second == start) start = std::prev(above)->first;
  ends_[start] = end;
  too_long_ = std::max(too_long_, end - start + 1);
}

std::optional<std::uint64_t> PageAllocator::take_pages(std::uint64_t bytes) {
  if (!budget_.charge(bytes)) return std::nullopt;
  const auto address = addresses_.take(bytes);
  if (!address) budget_.refund(bytes);
  return address;
}

std::optional<std::uint64_t> PageAllocator::take_from(std::uint64_t page, std::uint64_t bytes) {
  SharedPage& shared = shared_.at(page);
  const auto address = shared.gaps.take(bytes);
  if (address) shared.used += bytes;
  if (shared.used == page_bytes) not_full_.erase(page);
  return address;
}

std::optional<std::uint64_t> PageAllocator::take(std::uint64_t bytes) {
  if (bytes == 0 || bytes > budget_.capacity()) return std::nullopt;
  if (bytes > largest_small_block) return take_pages(round_up(bytes, page_bytes));
  bytes = round_up(bytes, block_alignment);
  for (const std::uint64_t page : not_full_) {
    if (const auto address = take_from(page, bytes)) return address;
  }
  const auto page = take_pages(page_bytes);
  if (!page) return std::nullopt;
  shared_.emplace(*page, SharedPage{Gaps(*page, page_bytes)});
  not_full_.insert(*page);
  return take_from(*page, bytes);
}

bool PageAllocator::give(std::uint64_t address, std::uint64_t bytes) {
  const std::uint64_t page = round_down(address, page_bytes);
  if (bytes <= largest_small_block) {
    SharedPage& shared = shared_.at(page);
    shared.gaps.give(address, round_up(bytes, block_alignment));
    shared.used -= round_up(bytes, block_alignment);
    not_full_.insert(page);
    if (shared.used != 0) return false;
    not_full_.erase(page);
    shared_.erase(page);
  }
  addresses_.give(page, round_up(bytes, page_bytes));
  budget_.refund(round_up(bytes, page_bytes));
  return true;
}

}  // namespace cudapool::sim
