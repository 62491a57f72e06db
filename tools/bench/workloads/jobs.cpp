// Workloads with kernels. Each frees a block as soon as its last kernel is launched, and so counts
// on the allocator to keep the order.
#include <algorithm>
#include <array>
#include <numeric>

#include "tools/bench/timing/crew.hpp"
#include "tools/bench/workloads/checksum.hpp"

namespace cudapool::bench {
namespace {

struct Buffer {
  Block block;
  Plane plane;
};

// Calls `start` for each item in turn and `finish` later, with at most `window` items under way.
template <class Start, class Finish>
void slide(std::size_t items, std::size_t window, Start start, Finish finish) {
  for (std::size_t i = 0; i < items + window; ++i) {
    if (i >= window) finish(i - window);
    if (i < items) start(i);
  }
}

// Allocates a run of blocks and frees every other one. Returns the rest.
std::vector<Block> fragment(Allocator& allocator, const std::vector<std::size_t>& sizes,
                            cudaStream_t stream) {
  std::array<std::vector<Block>, 2> halves;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    halves[i % 2].push_back(allocator.allocate(sizes[i], stream));
  }
  for (const Block block : halves[0]) allocator.free(block, stream);
  return halves[1];
}

// Writes a block on one stream, reads it on another, and tells the first when that is over.
class Relay {
 public:
  Relay() {
    for (cudaEvent_t* event : {&written_, &read_}) {
      check(cudaEventCreateWithFlags(event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
    }
  }
  Relay(const Relay&) = delete;
  ~Relay() {
    cudaEventDestroy(written_);
    cudaEventDestroy(read_);
  }

  void pass(Checksum& checksum, Block block, cudaStream_t writer, cudaStream_t reader) {
    const Plane plane = checksum.fill(block, writer);
    check(cudaEventRecord(written_, writer), "cudaEventRecord");
    check(cudaStreamWaitEvent(reader, written_, 0), "cudaStreamWaitEvent");
    checksum.add(plane, reader);
    check(cudaEventRecord(read_, reader), "cudaEventRecord");
  }

  void rejoin(cudaStream_t writer) {
    check(cudaStreamWaitEvent(writer, read_, 0), "cudaStreamWaitEvent");
  }

 private:
  cudaEvent_t written_ = nullptr;
  cudaEvent_t read_ = nullptr;
};

// Sends a pinned block to the GPU, increments it there and fetches it back, without waiting.
void round_trip(Allocator& allocator, Block pinned, cudaStream_t stream) {
  const Block block = allocator.allocate(pinned.bytes, stream);
  check(cudaMemcpyAsync(block.address, pinned.address, block.bytes, cudaMemcpyHostToDevice, stream),
        "cudaMemcpyAsync");
  launch_increment(words_of(block, 0), words_of(block, 0), stream);
  check(cudaMemcpyAsync(pinned.address, block.address, block.bytes, cudaMemcpyDeviceToHost, stream),
        "cudaMemcpyAsync");
  allocator.free(block, stream);
}

struct Resolution {
  std::size_t width;
  std::size_t rows;
};

void process_frame(Allocator& allocator, Checksum& checksum, Resolution size, cudaStream_t stream) {
  const Block decoded = allocator.allocate_rows(size.width * 4, size.rows, stream);
  const Block filtered = allocator.allocate_rows(size.width * 4, size.rows, stream);
  const Plane frame = checksum.fill(decoded, size.width, size.rows, stream);
  checksum.add(Checksum::increment(frame, filtered, stream), stream);
  allocator.free(decoded, stream);
  allocator.free(filtered, stream);
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
}

}  // namespace

Measurement step(const Cell& cell) {
  constexpr std::size_t warm_up = 20;
  const std::size_t bytes = cell.number("bytes");
  cudaStream_t stream = cell.streams.one();
  return {sample_batches(cell.budget, warm_up, [&](std::size_t count) {
    for (; count != 0; --count) {
      const Block block = cell.allocator.allocate(bytes, stream);
      launch_fill(words_of(block, 1), stream);
      cell.allocator.free(block, stream);
      check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
    }
  })};
}

// Each thread fills `blocks` blocks in turn over its `streams`, keeps `window` of them, and sums
// each before freeing it. With `litter`, it first fragments the pool with that many.
Measurement pipeline(const Cell& cell) {
  const std::size_t threads = cell.number("threads");
  const std::size_t streams_each = cell.number("streams");
  const std::size_t window = cell.number("window");
  const auto streams = cell.streams.first(threads * streams_each);
  const auto stream_of = [&](std::size_t member, std::size_t item) {
    return streams[member * streams_each + item % streams_each];
  };
  Checksum checksum;
  Crew crew(threads);
  std::vector<std::vector<std::size_t>> sizes(threads);
  std::vector<std::vector<Block>> litter(threads);
  crew.run([&](std::size_t member) {
    sizes[member] = cell.sizes(cell.number("blocks"), member);
    litter[member] =
        fragment(cell.allocator, cell.sizes(cell.number("litter"), ~member), stream_of(member, 0));
  });
  const Crew::Task job = [&](std::size_t member) {
    std::vector<Buffer> held(window);
    const auto start = [&](std::size_t item) {
      const Block block = cell.allocator.allocate(sizes[member][item], stream_of(member, item));
      held[item % window] = {block, checksum.fill(block, stream_of(member, item))};
    };
    const auto finish = [&](std::size_t item) {
      checksum.add(held[item % window].plane, stream_of(member, item));
      cell.allocator.free(held[item % window].block, stream_of(member, item));
    };
    slide(sizes[member].size(), window, start, finish);
  };
  Measurement measured{
      sample_jobs(cell.budget, [&] { return checksum.time([&] { crew.run(job); }); })};
  crew.run([&](std::size_t member) {
    for (const Block block : litter[member]) cell.allocator.free(block, stream_of(member, 0));
  });
  return measured;
}

// Each block is written on one stream and read on the next.
Measurement interleaved(const Cell& cell) {
  const auto streams = cell.streams.first(cell.number("streams"));
  const auto sizes = cell.sizes(cell.number("blocks"), 0);
  const std::size_t lanes = streams.size();
  std::vector<Relay> relays(lanes);
  std::vector<Block> held(lanes);
  Checksum checksum;
  const auto start = [&](std::size_t item) {
    const std::size_t lane = item % lanes;
    held[lane] = cell.allocator.allocate(sizes[item], streams[lane]);
    relays[lane].pass(checksum, held[lane], streams[lane], streams[(lane + 1) % lanes]);
  };
  const auto finish = [&](std::size_t item) {
    const std::size_t lane = item % lanes;
    relays[lane].rejoin(streams[lane]);
    cell.allocator.free(held[lane], streams[lane]);
  };
  return {sample_jobs(cell.budget, [&] {
    return checksum.time([&] { slide(sizes.size(), lanes, start, finish); });
  })};
}

// The host prepares each batch in a new pinned block while the GPU works on the one before.
Measurement staging(const Cell& cell) {
  const auto sizes = cell.sizes(cell.number("blocks"), 0);
  cudaStream_t stream = cell.streams.one();
  std::uint32_t batches = 0;
  const auto collect = [&](const Buffer& sent) {
    if (sent.block.address == nullptr) return;
    check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
    check_on_host(words_of(sent.block, sent.plane.first + 1), "staged");
    cell.allocator.free_pinned(sent.block, stream);
  };
  return {sample_jobs(cell.budget, [&] {
    const Stopwatch watch;
    Buffer sent{};
    for (const std::size_t bytes : sizes) {
      const Block pinned = cell.allocator.allocate_pinned(bytes, stream);
      const Plane plane = words_of(pinned, ++batches);
      std::iota(plane.words, plane.words + plane.width, plane.first);
      collect(sent);
      round_trip(cell.allocator, pinned, stream);
      sent = {pinned, plane};
    }
    collect(sent);
    return watch.seconds();
  })};
}

// A thread and a stream for each video, and two pitched buffers for each of its frames.
Measurement video(const Cell& cell) {
  constexpr std::array<Resolution, 4> videos{
      {{1366, 768}, {1920, 1080}, {2560, 1440}, {3840, 2160}}};
  const std::size_t frames = cell.number("frames");
  const auto streams = cell.streams.first(videos.size());
  Checksum checksum;
  Crew crew(videos.size());
  Samples frame_times(videos.size() * frames);
  const Crew::Task play = [&](std::size_t member) {
    for (std::size_t frame = 0; frame < frames; ++frame) {
      const Stopwatch watch;
      process_frame(cell.allocator, checksum, videos[member], streams[member]);
      frame_times[member * frames + frame] = watch.seconds();
    }
  };
  Samples tails;
  Measurement measured{sample_jobs(cell.budget, [&] {
    const double seconds = checksum.time([&] { crew.run(play); });
    std::sort(frame_times.begin(), frame_times.end());
    tails.push_back(frame_times[frame_times.size() * 99 / 100]);
    return seconds;
  })};
  // The runs before these were the warm-up.
  measured.tails.assign(tails.end() - std::ssize(measured.times), tails.end());
  return measured;
}

}  // namespace cudapool::bench
