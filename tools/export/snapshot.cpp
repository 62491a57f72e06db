#include "tools/export/snapshot.hpp"

#include "allocator/options/printable.hpp"
#include "report/text/sections.hpp"
#include "tools/export/pickle_writer.hpp"

namespace cudapool {
namespace {

class SnapshotWriter {
 public:
  SnapshotWriter(const TraceFacts& facts, std::ostream& out) : facts_{facts}, pickle_{out} {}

  void write(const std::vector<GpuSnapshot>& gpus) {
    pickle_.begin_dict();
    pickle_.word("segments");
    pickle_.begin_list();
    for (std::size_t device = 0; device < gpus.size(); ++device) {
      for (const auto& [start, bytes] : gpus[device].segments) {
        write_segment(device, gpus[device], start, bytes);
        pickle_.append();
      }
    }
    pickle_.word("device_traces");
    write_list(gpus, [&](const GpuSnapshot& gpu) {
      write_list(gpu.history, [&](const SnapshotEntry& entry) { write_entry(entry); });
    });
    pickle_.end_dict();
    pickle_.stop();
  }

 private:
  template <typename Items, typename Write>
  void write_list(const Items& items, const Write& write) {
    pickle_.begin_list();
    for (const auto& item : items) {
      write(item);
      pickle_.append();
    }
  }

  void write_frames(SiteId site) {
    pickle_.word("frames");
    if (const auto known = stacks_.find(site); known != stacks_.end())
      return pickle_.recall(known->second);
    write_list(facts_.describe(site).whole_stack(), [&](const Frame& frame) {
      pickle_.begin_dict();
      pickle_.field("name", printable(function_or_place(frame)));
      pickle_.field("filename", printable(frame.file.empty() ? frame.module : frame.file));
      pickle_.field("line", std::max(frame.line, 0));
      pickle_.end_dict();
    });
    stacks_[site] = pickle_.remember();
  }

  static std::string function_or_place(const Frame& frame) {
    return frame.function.empty() ? site_name({frame}) : frame.function;
  }

  void write_entry(const SnapshotEntry& entry) {
    pickle_.begin_dict();
    pickle_.field("action", std::string{entry.action});
    if (entry.action == "oom") {
      pickle_.field("device_free", 0);
    } else {
      pickle_.field("addr", raw(entry.address));
    }
    pickle_.field("size", entry.bytes);
    pickle_.field("stream", entry.stream);
    if (facts_.has_times) pickle_.field("time_us", entry.time_us);
    write_frames(entry.site);
    pickle_.end_dict();
  }

  void write_block(Address address, SnapshotBlock block, bool live) {
    if (block.bytes == 0) return;
    pickle_.begin_dict();
    pickle_.field("address", raw(address));
    pickle_.field("size", block.bytes);
    pickle_.field("requested_size", live ? block.bytes : 0);
    pickle_.field("state", live ? "active_allocated" : "inactive");
    write_frames(block.site);
    pickle_.end_dict();
    pickle_.append();
  }

  // The viewer finds a block's address by adding up sizes, so blocks and holes must leave no gap.
  void write_segment(std::size_t device, const GpuSnapshot& gpu, Address start, Bytes bytes) {
    pickle_.begin_dict();
    pickle_.word("blocks");
    pickle_.begin_list();
    const Address end = start + bytes;
    Address next = start;
    Bytes live = 0;
    for (auto at = gpu.blocks.lower_bound(next); at != gpu.blocks.end() && at->first < end; ++at) {
      // Only a damaged trace has blocks that overlap, or that outrun their segment.
      if (at->first < next || at->second.bytes > end - at->first) continue;
      write_block(next, {at->first - next}, false);
      write_block(at->first, at->second, true);
      next = at->first + at->second.bytes;
      live += at->second.bytes;
    }
    write_block(next, {end - next}, false);
    pickle_.field("device", device);
    pickle_.field("address", raw(start));
    pickle_.field("total_size", bytes);
    for (const char* key : {"allocated_size", "active_size", "requested_size"})
      pickle_.field(key, live);
    pickle_.field("stream", 0);
    pickle_.field("segment_type", bytes <= 2_MiB ? "small" : "large");
    pickle_.word("segment_pool_id");
    pickle_.pair_of_zeros();
    write_frames(SiteId::none);
    pickle_.end_dict();
  }

  const TraceFacts& facts_;
  PickleWriter pickle_;
  std::map<SiteId, std::uint32_t> stacks_;
};

}  // namespace

void write_snapshot(const std::vector<GpuSnapshot>& gpus, const TraceFacts& facts,
                    std::ostream& out) {
  SnapshotWriter{facts, out}.write(gpus);
}

}  // namespace cudapool
