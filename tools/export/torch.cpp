// A snapshot as torch.cuda.memory._snapshot describes it. A chunk is a segment there.
#include "allocator/options/printable.hpp"
#include "report/sections.hpp"
#include "report/units.hpp"
#include "tools/export/exporter.hpp"
#include "tools/export/pickle_writer.hpp"
#include "tools/export/space.hpp"

namespace cudapool {
namespace {

class TorchExporter final : public Exporter {
 public:
  TorchExporter(const TraceFacts& facts, std::ostream& out) : facts_{facts}, pickle_{out} {}

  void reached(const Event& event) override { time_us_ = event.time_us; }

  void acquired(const Reservation& reservation) override {
    if (record("segment_alloc", reservation)) segments_[reservation.address] = reservation;
  }

  void returned(const Reservation& reservation) override {
    record("segment_free", reservation);
    segments_.erase(reservation.address);
  }

  void placed(const Event& allocation, Address address) override {
    if (record("alloc", allocation, address))
      blocks_[address] = {allocation.bytes, allocation.site};
  }

  void removed(const Event& end, Address address) override {
    record("free_requested", end, address);
    record("free_completed", end, address);
    blocks_.erase(address);
  }

  void failed(const Event& allocation) override { record("oom", allocation, {}); }

  std::vector<std::string> finish() override {
    pickle_.begin_dict();
    pickle_.word("segments");
    write_list(segments_, [&](const auto& segment) { write_segment(segment.second); });
    pickle_.word("device_traces");
    write_list(histories_, [&](const auto& history) {
      write_list(history, [&](const Entry& entry) { write_entry(entry); });
    });
    pickle_.end_dict();
    pickle_.stop();

    std::vector<std::string> notes;
    if (left_host_out_) notes.emplace_back("Pinned and managed memory are left out.");
    if (left_oldest_out_)
      notes.push_back("Only the last " + format_count(most_entries) +
                      " entries of a GPU are kept.");
    return notes;
  }

 private:
  // As with PyTorch's own max_entries, the oldest go: the viewer holds all of them in a browser.
  static constexpr std::size_t most_entries = 1'000'000;

  struct Entry {
    std::string_view action;
    Address address{};
    Bytes bytes = 0;
    std::uint64_t stream = 0;
    std::int64_t time_us = 0;
    SiteId site = SiteId::none;
  };
  struct LiveBlock {
    Bytes bytes = 0;
    SiteId site = SiteId::none;
  };

  bool record(std::string_view action, const Reservation& reservation) {
    return record(space_of(reservation.device, reservation.kind),
                  {action, reservation.address, reservation.bytes, 0, time_us_});
  }

  bool record(std::string_view action, const Event& event, Address address) {
    return record(space_of(event.device, event.kind),
                  {action, address, event.bytes, event.stream, time_us_, event.site});
  }

  bool record(Space space, const Entry& entry) {
    if (space.kind != Kind::device || space.device < 0) {
      left_host_out_ = true;
      return false;
    }
    histories_.resize(std::max<std::size_t>(histories_.size(), space.device + 1));
    std::deque<Entry>& history = histories_[space.device];
    history.push_back(entry);
    if (history.size() > most_entries) {
      history.pop_front();
      left_oldest_out_ = true;
    }
    return true;
  }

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
    const auto recorded = facts_.sites.find(site);
    write_list(recorded != facts_.sites.end() ? recorded->second : std::vector<Frame>{},
               [&](const Frame& frame) {
                 pickle_.begin_dict();
                 pickle_.field("name", printable(function_or_place(frame)));
                 pickle_.field("filename",
                               printable(frame.file.empty() ? frame.module : frame.file));
                 pickle_.field("line", std::max(frame.line, 0));
                 pickle_.end_dict();
               });
    stacks_[site] = pickle_.remember();
  }

  static std::string function_or_place(const Frame& frame) {
    return frame.function.empty() ? site_name({frame}) : frame.function;
  }

  void write_entry(const Entry& entry) {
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

  void write_block(Address address, LiveBlock block, bool live) {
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
  void write_segment(const Reservation& segment) {
    pickle_.begin_dict();
    pickle_.word("blocks");
    pickle_.begin_list();
    const Address end = segment.address + segment.bytes;
    Address next = segment.address;
    Bytes live = 0;
    for (auto at = blocks_.lower_bound(next); at != blocks_.end() && at->first < end; ++at) {
      write_block(next, {at->first - next}, false);
      write_block(at->first, at->second, true);
      next = at->first + at->second.bytes;
      live += at->second.bytes;
    }
    write_block(next, {end - next}, false);
    pickle_.field("device", segment.device);
    pickle_.field("address", raw(segment.address));
    pickle_.field("total_size", segment.bytes);
    for (const char* key : {"allocated_size", "active_size", "requested_size"})
      pickle_.field(key, live);
    pickle_.field("stream", 0);
    pickle_.field("segment_type", segment.bytes <= 2_MiB ? "small" : "large");
    pickle_.word("segment_pool_id");
    pickle_.pair_of_zeros();
    write_frames(SiteId::none);
    pickle_.end_dict();
  }

  const TraceFacts& facts_;
  PickleWriter pickle_;
  std::int64_t time_us_ = 0;
  std::vector<std::deque<Entry>> histories_;  // by GPU
  std::map<Address, Reservation> segments_;
  std::map<Address, LiveBlock> blocks_;
  std::map<SiteId, std::uint32_t> stacks_;
  bool left_host_out_ = false;
  bool left_oldest_out_ = false;
};

}  // namespace

std::unique_ptr<Exporter> export_to_torch(const TraceFacts& facts, std::ostream& out) {
  return std::make_unique<TorchExporter>(facts, out);
}

}  // namespace cudapool
