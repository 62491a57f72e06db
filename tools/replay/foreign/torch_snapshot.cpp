// The pickle of torch.cuda.memory._dump_snapshot: the latest history of each GPU in
// `device_traces`, and the blocks at the moment of the dump in `segments`.
#include <algorithm>
#include <ios>
#include <stdexcept>
#include <unordered_set>

#include "profile/findings/units.hpp"
#include "tools/replay/foreign/foreign.hpp"
#include "tools/replay/foreign/snapshot_sites.hpp"

namespace cudapool {
namespace {

using Pickled = Pickle::Value;

class SnapshotEvents {
 public:
  SnapshotEvents(const Pickle& pickle, TraceFacts& facts)
      : pickle_{pickle}, facts_{facts}, sites_{pickle, facts} {}

  std::vector<Event> gather() {
    const Pickled traces = pickle_.member(pickle_.root(), "device_traces");
    // Before PyTorch 2 a snapshot was only its segments.
    const Pickled segments = pickle_.root().type == Pickle::Type::list
                                 ? pickle_.root()
                                 : pickle_.member(pickle_.root(), "segments");
    if (segments.type != Pickle::Type::list)
      throw std::runtime_error("this pickle is not a PyTorch memory snapshot: it has no segments");

    std::uint64_t device = 0;
    for (const Pickled history : pickle_.items(traces)) add_history(gpu_number(device++), history);
    for (const Pickled segment : counted_items(segments)) add_segment(segment);
    if (events_.empty()) throw std::runtime_error("the snapshot holds no allocations");
    count_older_segments();
    order_by_time();
    return std::move(events_);
  }

 private:
  static constexpr std::uint64_t most_gpus = 256;
  static constexpr std::int64_t no_time = -1;  // old versions give none

  static int gpu_number(std::uint64_t number) {
    if (number >= most_gpus)
      throw std::runtime_error("more than the limit of " + std::to_string(most_gpus) + " GPUs");
    return static_cast<int>(number);
  }

  std::span<const Pickled> counted_items(Pickled list) {
    records_.spend(pickle_.items(list).size());
    return pickle_.items(list);
  }

  [[nodiscard]] std::uint64_t number(Pickled record, const char* key, std::uint64_t usual) const {
    return Pickle::count(pickle_.member(record, key)).value_or(usual);
  }

  [[nodiscard]] std::uint64_t needed(Pickled record, const char* key) const {
    if (const auto value = Pickle::count(pickle_.member(record, key))) return *value;
    throw std::runtime_error(std::string{"a record of the snapshot has no usable "} + key);
  }

  void add(const Event& event) {
    if (event.action != Action::fail && event.bytes > largest_foreign_block)
      throw std::runtime_error("a block of the snapshot is over the limit of 256 TiB");
    facts_.gpus.try_emplace(event.device);
    events_.push_back(event);
  }

  void add_inherited(Event block) {
    block.action = Action::allocate;
    block.flags = Event::inherited;
    block.time_us = 0;
    add(block);
  }

  void add_history(int device, Pickled history) {
    std::int64_t latest = no_time;
    for (const Pickled entry : counted_items(history)) {
      const std::string_view action = pickle_.text(pickle_.member(entry, "action"));
      if (const auto time = Pickle::count(pickle_.member(entry, "time_us")))
        latest = std::max(latest, static_cast<std::int64_t>(*time));
      Event event{.device = device, .time_us = latest};
      if (action == "segment_alloc" || action == "segment_map")
        reserved_[device] += number(entry, "size", 0);
      if (action == "segment_free" || action == "segment_unmap")
        reserved_[device] -= number(entry, "size", 0);
      most_added_[device] =
          std::max(most_added_[device], static_cast<std::int64_t>(reserved_[device]));
      has_recorded_ = true;
      if (action == "free_requested" || action == "free") {
        event.action = Action::free;
      } else if (action == "oom") {
        event.action = Action::fail;
        event.block = static_cast<std::uint32_t>(facts_.shortages.size());
        facts_.shortages.push_back({number(entry, "device_free", 0), reserved_[device]});
      } else if (action != "alloc") {
        continue;
      }
      event.bytes = needed(entry, "size");
      event.stream = number(entry, "stream", 0);
      if (event.action != Action::fail) event.address = Address{needed(entry, "addr")};
      if (event.action != Action::free) event.site = sites_.site_of(entry);
      if (event.action == Action::allocate) live_.insert(event.address);
      if (event.action == Action::free && live_.erase(event.address) == 0) add_inherited(event);
      add(event);
    }
  }

  void add_segment(Pickled segment) {
    Event event{.device = gpu_number(number(segment, "device", 0))};
    event.stream = number(segment, "stream", 0);
    event.address = Address{needed(segment, "address")};
    reserved_at_dump_[event.device] += number(segment, "total_size", 0);
    for (const Pickled block : counted_items(pickle_.member(segment, "blocks"))) {
      const Bytes size = needed(block, "size");
      event.address = Address{number(block, "address", raw(event.address))};
      if (pickle_.text(pickle_.member(block, "state")) == "active_allocated" &&
          !live_.contains(event.address)) {
        // Until PyTorch 2.1 a block had its stack in a history of its own, the latest first.
        const auto history = pickle_.items(pickle_.member(block, "history"));
        const Pickled origin = history.empty() ? block : history.front();
        event.bytes = number(block, "requested_size", number(origin, "real_size", size));
        event.site = sites_.site_of(origin);
        add_inherited(event);
      }
      event.address = event.address + size;
    }
  }

  // The history gives only the changes in what PyTorch reserved, and the dump gives their end.
  void count_older_segments() {
    for (const auto& [device, at_dump] : reserved_at_dump_) {
      const Bytes peak = at_dump - reserved_[device] + most_added_[device];
      facts_.own_caches[device] = {
          at_dump, peak <= largest_foreign_block ? std::max(peak, at_dump) : at_dump};
    }
    for (const Event& event : events_) {
      if (event.action != Action::fail) continue;
      Bytes& reserved = facts_.shortages[event.block].reserved_bytes;
      reserved += reserved_at_dump_[event.device] - reserved_[event.device];
      if (reserved > largest_foreign_block) reserved = 0;
    }
  }

  void order_by_time() {
    const auto is_inherited = [](const Event& event) { return event.has(Event::inherited); };
    const auto history = std::stable_partition(events_.begin(), events_.end(), is_inherited);
    std::stable_sort(history, events_.end(),
                     [](const Event& a, const Event& b) { return a.time_us < b.time_us; });
    const auto timed = std::find_if(history, events_.end(),
                                    [](const Event& event) { return event.time_us != no_time; });
    facts_.has_times = timed != events_.end();
    facts_.process.partial = history != events_.begin();
    if (history == events_.end()) {
      const char* cure =
          has_recorded_ || !facts_.sites.empty()
              ? "For more, give torch.cuda.memory._record_memory_history() a larger max_entries."
              : "Call torch.cuda.memory._record_memory_history() before the work.";
      facts_.notes.push_back(std::string{"The snapshot has only the blocks of one moment. "} +
                             cure);
      return;
    }
    if (history != events_.begin()) {
      facts_.notes.push_back("Made before the history begins, and allocated here at its start: " +
                             counted(history - events_.begin(), "block") + ".");
    }
    if (!facts_.has_times)
      facts_.notes.emplace_back("The snapshot has no times: entries are taken as 1 us apart.");
    const std::int64_t start = facts_.has_times ? timed->time_us : 0;
    for (auto event = history; event != events_.end(); ++event) {
      event->time_us = facts_.has_times ? std::max(event->time_us, start) - start : event - history;
    }
  }

  const Pickle& pickle_;
  TraceFacts& facts_;
  SnapshotSites sites_;
  Allowance records_{10'000'000, "entries and blocks"};
  std::unordered_set<Address> live_;
  std::map<int, Bytes> reserved_;  // since the history began, modulo 2^64
  std::map<int, std::int64_t> most_added_;
  std::map<int, Bytes> reserved_at_dump_;
  bool has_recorded_ = false;
  std::vector<Event> events_;
};

// Any value may refer back to any other, so nothing is certain before the pickle's end.
class TorchSnapshot final : public TraceReader {
 public:
  explicit TorchSnapshot(std::streambuf& input) {
    own_facts().format = "PyTorch snapshot";
    events_ = SnapshotEvents{Pickle{input}, own_facts()}.gather();
  }

  [[nodiscard]] double share_read() const override {
    return static_cast<double>(next_) / static_cast<double>(events_.size());
  }

 private:
  bool read(Event& event) override {
    if (next_ == events_.size()) return false;
    event = events_[next_++];
    return true;
  }

  std::vector<Event> events_;
  std::size_t next_ = 0;
};

}  // namespace

// The keys of its first segment come at once, or else those that follow an empty list of them.
bool starts_like_snapshot(std::string_view start) {
  const auto has = [&](std::string_view key) { return start.find(key) != start.npos; };
  return start.starts_with(static_cast<char>(PickleOpcode::protocol)) &&
         (has("device_traces") || (has("blocks") && has("address")));
}

std::unique_ptr<TraceReader> open_torch_snapshot(std::streambuf& input, Bytes size) {
  constexpr Bytes largest = 1_GiB;
  if (size > largest) {
    throw std::runtime_error("the snapshot is over the limit of " + format_bytes(largest) +
                             "; record it with a smaller max_entries");
  }
  if (std::string start(1_MiB, '\0'); size > start.size()) {
    input.sgetn(start.data(), std::ssize(start));
    input.pubseekpos(0, std::ios::in);
    if (!starts_like_snapshot(start)) {
      throw std::runtime_error(
          "this pickle is not a PyTorch memory snapshot: it has no segments in its first MiB");
    }
  }
  return std::make_unique<TorchSnapshot>(input);
}

}  // namespace cudapool
