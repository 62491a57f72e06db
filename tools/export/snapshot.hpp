// A memory snapshot as torch.cuda.memory._snapshot describes it, and its pickle.
#pragma once

#include <deque>
#include <ostream>

#include "trace/reader.hpp"

namespace cudapool {

struct SnapshotEntry {
  std::string_view action;
  Address address{};
  Bytes bytes = 0;
  std::uint64_t stream = 0;
  std::int64_t time_us = 0;
  SiteId site = SiteId::none;
};

struct SnapshotBlock {
  Bytes bytes = 0;
  SiteId site = SiteId::none;
};

struct GpuSnapshot {
  std::deque<SnapshotEntry> history;
  std::map<Address, Bytes> segments;
  std::map<Address, SnapshotBlock> blocks;  // live
};

// `gpus` are by number.
void write_snapshot(const std::vector<GpuSnapshot>& gpus, const TraceFacts& facts,
                    std::ostream& out);

}  // namespace cudapool
