// Memory that a viewer shows as one: that of a GPU, or pinned, or managed.
#pragma once

#include <compare>
#include <string>

#include "allocator/base/address.hpp"
#include "allocator/upstream/kind.hpp"

namespace cudapool {

struct Space {
  Kind kind = Kind::device;  // device, pinned or managed
  int device = 0;

  auto operator<=>(const Space&) const = default;
};

inline Space space_of(int device, Kind kind) {
  if (competes_for_card(kind)) return {Kind::device, device};
  return {kind, 0};
}

inline std::string name_of(Space space) {
  if (space.kind == Kind::device) return "GPU " + std::to_string(space.device) + " memory";
  return space.kind == Kind::pinned ? "Pinned host memory" : "Managed memory";
}

}  // namespace cudapool
