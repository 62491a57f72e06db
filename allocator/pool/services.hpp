// What all the parts of one allocator share.
#pragma once

#include "allocator/heap/chunk_map.hpp"
#include "allocator/ledger/budget.hpp"
#include "allocator/options/options.hpp"
#include "allocator/policy/spilling.hpp"
#include "allocator/pool/observer.hpp"
#include "allocator/streams/timeline.hpp"

namespace cudapool {

struct Services {
  Services(Options settings, Progress& progress, Bytes host_bytes)
      : options{std::move(settings)},
        timeline{progress, no_observer},
        spill_allowance{host_bytes,
                        std::min(options.spill.resolve(host_bytes, host_bytes),
                                 host_bytes - ram_left_alone(host_bytes)),
                        Bytes{0}} {}

  // Time enters only through a tick, so that a replay decides as the run did.
  [[nodiscard]] std::int64_t now_ms() const { return clock_ms.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint32_t second() const { return static_cast<std::uint32_t>(now_ms() / 1000); }

  const Options options;
  Observer no_observer;
  BlockWatcher no_watcher;
  Observer* observer = &no_observer;
  BlockWatcher* watcher = &no_watcher;
  std::atomic<std::int64_t> clock_ms{0};
  std::atomic<unsigned> moves_between_arenas{0};
  Timeline timeline;
  Budget spill_allowance;  // for all GPUs together
  ChunkMap chunks;
};

}  // namespace cudapool
