// What all the parts of one allocator share.
#pragma once

#include "allocator/heap/chunk_map.hpp"
#include "allocator/options/options.hpp"
#include "allocator/pool/observer.hpp"
#include "allocator/streams/timeline.hpp"

namespace cudapool {

struct Services {
  Services(Options settings, Progress& progress, Observer& watcher)
      : options{std::move(settings)}, observer{watcher}, timeline{progress, watcher} {}

  // Time enters only through a tick, so that a replay decides as the run did.
  [[nodiscard]] std::int64_t now_ms() const { return clock_ms.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint32_t second() const { return static_cast<std::uint32_t>(now_ms() / 1000); }

  const Options options;
  Observer& observer;
  std::atomic<std::int64_t> clock_ms{0};
  std::atomic<unsigned> moves_between_arenas{0};
  Timeline timeline;
  ChunkMap chunks;
};

}  // namespace cudapool
