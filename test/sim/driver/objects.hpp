// What the driver's handles and pointers stand for.
#pragma once

#include <chrono>
#include <set>
#include <string>
#include <tuple>

#include "test/sim/driver/physical.hpp"
#include "test/sim/driver/queue.hpp"
#include "test/sim/driver/shared_pages.hpp"
#include "test/sim/driver/space.hpp"

namespace cudapool::sim {

struct Capture;
struct Context;
struct Device;
struct Pool;

// For each stream of a capture, by id: how many of its nodes come before this point.
using CaptureClock = std::map<std::uint64_t, std::uint64_t>;

struct Stream {
  std::uint64_t id = 0;
  std::weak_ptr<Context> context;
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
  unsigned flags = 0;
  int priority = 0;
  bool legacy = false;
  Share memory;  // One of its context's `stream_memory`.
  std::shared_ptr<Capture> capture;
  CaptureClock clock;
};

struct Event {
  std::weak_ptr<Context> context;
  unsigned flags = 0;
  Mark mark;
  std::shared_ptr<std::chrono::steady_clock::time_point> time;  // Null until recorded.
  std::shared_ptr<Capture> capture;
  CaptureClock clock;
};

struct Context : std::enable_shared_from_this<Context> {
  explicit Context(Device& owner);

  // A green context shares its memory and its faults with the primary one.
  Context& root() { return primary ? *primary : *this; }

  Device& device;
  CUcontext handle = nullptr;
  std::uint64_t id;
  std::shared_ptr<Context> primary;
  unsigned flags = 0;
  bool active = true;
  CUresult fault = CUDA_SUCCESS;
  std::shared_ptr<Stream> legacy_stream;
  std::map<std::uint64_t, std::shared_ptr<Stream>> thread_streams;
  std::shared_ptr<Queue> barrier = std::make_shared<Queue>();  // All later work waits for it.
  std::vector<std::shared_ptr<Queue>> busy;
  Mark occupied;                  // The end of a kernel that fills every multiprocessor.
  std::set<std::uint64_t> peers;  // Ids of the contexts whose memory it may use.
  std::map<CUlimit, std::size_t> limits;
  std::map<std::uint64_t, void*> libraries;  // By id, the module of each that is loaded here.
  Ballast own_memory;
  Ballast limits_memory;
  Ballast kernel_stack;
  std::vector<Share> stream_memory;  // Kept for later streams until the context ends.
};

// Memory that a graph allocates. It keeps its address from one launch to the next.
struct GraphBlock {
  Device* device;
  std::shared_ptr<Region> region;
  bool in_use = false;  // Allocated by a launch and not freed since.
};

struct Node {
  CUgraphNodeType type;
  Step step = {};
  std::shared_ptr<GraphBlock> block = {};
  std::optional<CUDA_MEMSET_NODE_PARAMS> memset = {};  // Of a memset of one row of bytes.
};

// Nodes run in the order in which they were added, which respects every dependency.
struct Graph {
  std::deque<Node> nodes;
  bool frees_on_launch = false;
  std::weak_ptr<Context> context;  // Where an instantiated graph has its memory.
  Share memory;
};

struct Capture {
  std::uint64_t id = 0;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::uint64_t thread = 0;
  CUgraph handle = nullptr;
  bool owns_graph = false;
  std::shared_ptr<Graph> graph;
  std::vector<std::shared_ptr<Stream>> streams;  // The origin first. Empty once it has ended.
  bool invalid = false;
};

struct Reservation {
  std::uint64_t bytes = 0;
  std::shared_ptr<Region> region;
};

// The pages of a managed block that are on a card, by their offset in the block.
struct ResidentPage {
  Device* device = nullptr;
  Share memory;
};
using Residence = std::map<std::uint64_t, ResidentPage>;

// What the program has said of a managed block.
struct Advice {
  bool read_mostly = false;
  CUdevice preferred = CU_DEVICE_INVALID;
  std::set<CUdevice> accessed_by;
  CUdevice prefetched_to = CU_DEVICE_INVALID;
};

enum class Kind { device, managed, pinned, registered, async, graph, imported, mapped };

struct Allocation {
  bool on_host() const {
    return kind == Kind::pinned || kind == Kind::registered || (physical && physical->on_host);
  }

  Kind kind;
  CUdeviceptr base;
  std::size_t bytes;
  Device* device;
  std::shared_ptr<Region> region = {};
  std::shared_ptr<Context> context = {};  // Null for memory that belongs to the device.
  std::shared_ptr<Pool> pool = {};
  std::shared_ptr<GraphBlock> graph_block = {};
  std::shared_ptr<PhysicalMemory> physical = {};
  std::shared_ptr<Residence> residence = {};
  Advice advice = {};
  std::set<std::pair<int, int>> granted = {};  // Who may use a mapping: a location's type and id.
  unsigned flags = 0;
  unsigned sync_memops = 0;
  std::uint64_t buffer_id = 0;
  CUipcMemHandle opened_from = {};
  unsigned times_opened = 0;
};

// An array or a module: card memory that goes with its context.
struct Resource {
  Resource(std::weak_ptr<Context> owner, Budget& card) : context(std::move(owner)), memory(card) {}

  std::weak_ptr<Context> context;
  Ballast memory;
  Share small_memory;
  std::uint64_t library = 0;  // The id of the library whose module it is.
};

// Its code is loaded into each context at its first use there.
struct Library {
  std::uint64_t id;
};

struct Kernel {
  bool operator<(const Kernel& other) const {
    return std::tie(library, name) < std::tie(other.library, other.name);
  }

  std::uint64_t library;  // 0 for the function of a module, which is loaded already.
  std::string name;
};

struct Device {
  Device(int number, Space& space);

  int ordinal;
  Space& card;
  Budget& memory = card.budget();
  Space graph_addresses;  // Graphs map pages at will, so their addresses are not the card's.
  SharedPages small_objects{memory};
  SharedPages managed_pages{memory};
  CUcontext primary = nullptr;
  unsigned primary_users = 0;
  CUmemoryPool default_pool = nullptr;
  CUmemoryPool current_pool = nullptr;
  Ballast graph_memory;
  std::uint64_t graph_bytes_in_use = 0;
};

}  // namespace cudapool::sim
