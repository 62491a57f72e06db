// Sums up the paths to one site's tensors as the few objects that keep most of them.
#pragma once

#include "profile/findings/census.hpp"
#include "shim/census/heap_walk.hpp"

namespace cudapool::census {

// A block of the ledger, and the Python object that leads to it.
struct Storage {
  enum class Link : std::uint8_t { none, tensor, small_view, gradient, graph };

  SiteId site = SiteId::none;
  Bytes bytes = 0;
  Link link = Link::none;
  HeapWalk::Index holder = HeapWalk::none;  // a tensor
  Role role = Role::unknown;
};

// Largest first.
std::vector<Keeper> keepers_of(const std::vector<const Storage*>& storages, const HeapWalk& walk);

}  // namespace cudapool::census
