// What is known of a call site once its stack has been read, and whose cache it is.
#pragma once

#include "allocator/upstream/kind.hpp"
#include "profile/findings/census.hpp"
#include "profile/frameworks/traits.hpp"

namespace cudapool {

struct SiteDescription {
  std::vector<Frame> frames;  // folded
  std::string framework;      // whose cache made the call, if any did
  bool suppressed = false;
  bool loads_a_model = false;
  std::vector<Frame> stack{};  // with the frames of installed packages; empty if it has none
  Role role = Role::unknown;   // that its frames suggest for a tensor

  [[nodiscard]] const std::vector<Frame>& whole_stack() const {
    return stack.empty() ? frames : stack;
  }
};
// What it returns must outlive the call that it is passed to.
using DescribeSite = std::function<const SiteDescription&(SiteId)>;

// The framework whose cache a site's blocks of that kind are, or nothing. A framework also makes
// streams, graphs and modules, and those are no part of its cache.
inline std::string cache_of(const SiteDescription& site, Kind kind) {
  return is_pool_kind(kind) || traits_of(kind).self_mapped ? site.framework : "";
}

// The one frame of the site at which a cache takes memory during a capture.
inline constexpr std::string_view graph_pool_function = "private pool of a CUDA graph";

inline bool is_graph_pool(const SiteDescription& site) {
  return !site.frames.empty() && site.frames.front().function == graph_pool_function;
}

// Whether they are counted as tensors, if any tensors are.
inline bool holds_tensors(const SiteDescription& site, Kind kind) {
  return traits_of(kind).on_card() && cache_of(site, kind) == tensor_framework_name;
}

}  // namespace cudapool
