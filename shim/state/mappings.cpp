#include "shim/state/mappings.hpp"

namespace cudapool {

void Mappings::created(Handle handle, Address block) {
  const std::lock_guard guard{mutex_};
  uses_[block] = 1;
  blocks_[handle] = block;
}

void Mappings::mapped(Handle handle, CUdeviceptr address) {
  const std::lock_guard guard{mutex_};
  const auto found = blocks_.find(handle);
  if (found == blocks_.end()) return;
  ranges_[address] = {handle, found->second, address};
  ++uses_[found->second];
}

void Mappings::retained(Handle handle) noexcept {
  const std::lock_guard guard{mutex_};
  const auto found = blocks_.find(handle);
  const auto uses = found != blocks_.end() ? uses_.find(found->second) : uses_.end();
  if (uses != uses_.end()) ++uses->second;
}

Address Mappings::block_of(Handle handle) noexcept {
  const std::lock_guard guard{mutex_};
  const auto found = blocks_.find(handle);
  return found != blocks_.end() ? found->second : Address{};
}

std::vector<Mappings::Use> Mappings::releasing(Handle handle) {
  const std::lock_guard guard{mutex_};
  const auto found = blocks_.find(handle);
  if (found == blocks_.end()) return {};
  return {{handle, found->second}};
}

std::vector<Mappings::Use> Mappings::unmapping(CUdeviceptr address, Bytes bytes) {
  const std::lock_guard guard{mutex_};
  const auto first = ranges_.lower_bound(address);
  auto last = first;
  std::vector<Use> uses;
  for (; last != ranges_.end() && last->first - address < bytes; ++last)
    uses.push_back(last->second);
  ranges_.erase(first, last);
  return uses;
}

bool Mappings::end_use(const Use& use) noexcept {
  const std::lock_guard guard{mutex_};
  const auto uses = uses_.find(use.block);
  if (uses == uses_.end() || --uses->second != 0) return false;
  uses_.erase(uses);
  const auto named = blocks_.find(use.handle);
  if (named != blocks_.end() && named->second == use.block) blocks_.erase(named);
  return true;
}

void Mappings::restore(const Use& use) {
  const std::lock_guard guard{mutex_};
  if (use.address != 0) ranges_[use.address] = use;
}

}  // namespace cudapool
