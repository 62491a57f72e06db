// On a card of another size PyTorch would have made other calls: when it is refused, it gives back
// what is idle. So its recorded calls are left out, and a model of its cache makes new ones for the
// recorded tensors.
#pragma once

#include "tools/replay/pytorch_cache.hpp"
#include "trace/reader.hpp"

namespace cudapool {

class ReplayedTensors {
 public:
  // False if the event is an allocation that was refused.
  using Play = std::function<bool(const Event&)>;

  // With `expandable`, a cache has expandable segments whatever it had in the recorded run.
  ReplayedTensors(const TraceFacts& facts, bool expandable, Play play)
      : facts_{facts}, expandable_{expandable}, play_{std::move(play)} {}
  ReplayedTensors(const ReplayedTensors&) = delete;
  ReplayedTensors& operator=(const ReplayedTensors&) = delete;

  // Takes every event of the trace. False if it is a tensor that the cache has no room for.
  bool play(Event event);

 private:
  struct Gpu {
    std::optional<PyTorchCache> cache;  // none if each tensor is a call
    Event call;                         // what the cache's calls look like
    std::map<std::uint64_t, Event> pieces;
    std::unordered_map<std::uint32_t, Address> tensors;  // by block
    Bytes reserved = 0;                                  // as last played
    // With no cache: the blocks that were just refused, the tensors of all such, and their bytes.
    std::set<Address> refused;
    std::set<std::uint32_t> unmade;
    Bytes refused_bytes = 0;
  };

  Gpu& gpu_of(int device);
  void start_cache(Gpu& gpu);
  bool take_piece(Gpu& gpu, Range piece);
  void end_piece(Gpu& gpu, std::uint64_t start, Action action);
  void tell_reserved(Gpu& gpu, const Event& tensor);
  bool play_cached(Gpu& gpu, Event event);
  void play_uncached(Gpu& gpu, Event event);

  const TraceFacts& facts_;
  const bool expandable_;
  const Play play_;
  std::map<int, Gpu> gpus_;
  std::int64_t time_us_ = 0;
  std::vector<std::uint32_t> spare_numbers_;
  std::uint32_t numbers_ = 0;
};

}  // namespace cudapool
