#include "shim/hooks/graphs.hpp"

#include "shim/driver/first_uses.hpp"
#include "shim/hooks/bounds.hpp"

namespace cudapool {
namespace {

constexpr std::uint64_t as_graph = 1;

std::vector<CUgraphNode> nodes_of(CUgraph graph) {
  std::size_t count = 0;
  if (driver().cuGraphGetNodes(graph, nullptr, &count) != CUDA_SUCCESS || count == 0) return {};
  std::vector<CUgraphNode> nodes(count);
  if (driver().cuGraphGetNodes(graph, nodes.data(), &count) != CUDA_SUCCESS) return {};
  return nodes;
}

// The driver gives the same addresses to nodes whose lives don't overlap.
Bytes covered_by(const std::multimap<Address, Bytes>& ranges) {
  Bytes covered = 0;
  std::uint64_t end = 0;
  for (const auto& [address, bytes] : ranges) {
    covered += minus_or_zero(raw(address) + bytes, std::max(end, raw(address)));
    end = std::max(end, raw(address) + bytes);
  }
  return covered;
}

// Null if the graph has no such nodes. They are listed in the order in which they were added.
std::shared_ptr<GraphMemory> read_memory_nodes(CUgraph graph) {
  GraphMemory memory;
  std::multimap<Address, Bytes> ranges;
  for (CUgraphNode node : nodes_of(graph)) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    driver().cuGraphNodeGetType(node, &type);
    CUDA_MEM_ALLOC_NODE_PARAMS block{};
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
        driver().cuGraphMemAllocNodeGetParams(node, &block) == CUDA_SUCCESS) {
      memory.ordinal = api::gpu_at(block.poolProps.location).value_or(0);
      ranges.emplace(Address{block.dptr}, block.bytesize);
      memory.unfreed[Address{block.dptr}] = block.bytesize;
    } else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE &&
               driver().cuGraphMemFreeNodeGetParams(node, &block.dptr) == CUDA_SUCCESS &&
               memory.unfreed.erase(Address{block.dptr}) == 0) {
      memory.frees.push_back(Address{block.dptr});
    }
  }
  memory.most_at_once = covered_by(ranges);
  if (ranges.empty() && memory.frees.empty()) return nullptr;
  return std::make_shared<GraphMemory>(std::move(memory));
}

void read_graph_memory(Process& process, Gpu& gpu) {
  Source& source = gpu.graph_memory_source();
  const auto read = [&] {
    const RelaxedCapture relaxed;
    cuuint64_t bytes = 0;
    if (driver().cuDeviceGetGraphMemAttribute(gpu.ordinal(), CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
                                              &bytes) == CUDA_SUCCESS &&
        bytes != source.measured.load()) {
      resize(process, source, static_cast<std::int64_t>(bytes - source.measured.load()));
    }
  };
  gpu.meter().exclusively(std::cref(read));
}

// The driver keeps one store of pages for all graphs, which must hold this one's nodes beside what
// others have left unfreed.
bool fits_the_limit(Process& process, Source& source, const GraphMemory& memory) {
  if (source.budget.limit() == Budget::unlimited) return true;
  Bytes others = source.account.live();
  for (const auto& [address, bytes] : memory.unfreed) {
    if (process.allocator().forwarder().holdings().source_of(address) != nullptr)
      others = minus_or_zero(others, bytes);
  }
  const Bytes more = minus_or_zero(others + memory.most_at_once, source.measured.load());
  if (process.allocator().admit(source, more)) return true;
  process.profiler().failed(source, {more});
  return false;
}

void count_launch(Process& process, Gpu& gpu, const GraphMemory& memory) {
  Source& source = gpu.graph_memory_source();
  for (const Address address : memory.frees) end_block(process, address);
  for (const auto& [address, bytes] : memory.unfreed) {
    SiteId site = SiteId::none;
    count_block(process, source, address, bytes, site,
                gpu.routine(source.kind).includes_next(source.account.forwarded_blocks()));
  }
}

CUresult use_memory_graph(Process& process, const GraphMemory& memory, bool runs,
                          const DriverCall& call) {
  Gpu* gpu = nullptr;
  {
    const Lifetimes::Hold hold{process.lifetimes()};
    gpu = process.contexts().learn_gpu(memory.ordinal);
    if (gpu != nullptr && !fits_the_limit(process, gpu->graph_memory_source(), memory)) {
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
  }
  const CUresult result = call();
  if (gpu == nullptr) return result;
  const Lifetimes::Hold hold{process.lifetimes()};
  Source& source = gpu->graph_memory_source();
  const Bytes before = source.measured.load();
  read_graph_memory(process, *gpu);
  if (result == CUDA_SUCCESS && runs) count_launch(process, *gpu, memory);
  if (source.measured.load() > before) process.profiler().card_changed(gpu->device());
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    source.account.failed();
    process.profiler().failed(source, {memory.most_at_once});
  }
  return result;
}

bool is_node_in_bounds(CUgraphNode node) {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  driver().cuGraphNodeGetType(node, &type);
  if (CUDA_MEMCPY3D copy{}; type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    return driver().cuGraphMemcpyNodeGetParams(node, &copy) != CUDA_SUCCESS || bounds::holds(copy);
  }
  if (CUDA_MEMSET_NODE_PARAMS set{}; type == CU_GRAPH_NODE_TYPE_MEMSET) {
    return driver().cuGraphMemsetNodeGetParams(node, &set) != CUDA_SUCCESS || bounds::holds(set);
  }
  CUgraph child = nullptr;
  return type != CU_GRAPH_NODE_TYPE_GRAPH ||
         driver().cuGraphChildGraphNodeGetGraph(node, &child) != CUDA_SUCCESS ||
         are_nodes_in_bounds(child);
}

}  // namespace

bool are_nodes_in_bounds(CUgraph graph) noexcept try {
  return std::ranges::all_of(nodes_of(graph), is_node_in_bounds);
} catch (const std::bad_alloc&) {
  return true;
}

void note_nodes(CUgraphExec executable, CUgraph graph) noexcept try {
  first_uses.forget(first_uses.key(executable, as_graph));
  Process* process = Process::running();
  const std::shared_ptr<GraphMemory> memory =
      process != nullptr ? read_memory_nodes(graph) : nullptr;
  if (!memory) return;
  process->objects().with({Kind::graph, executable},
                          [&](Object& object) { object.graph_memory = memory; });
} catch (const std::bad_alloc&) {
  return;
}

CUresult use_graph(CUgraphExec graph, bool runs, const DriverCall& call) noexcept {
  Process* process = Process::running();
  if (process == nullptr) return call();
  const std::shared_ptr<const GraphMemory> memory = process->objects().memory_of(graph);
  const std::uint64_t key = first_uses.key(graph, as_graph);
  if (first_uses.was_seen(key))
    return memory ? use_memory_graph(*process, *memory, runs, call) : call();

  // Its nodes' memory is in the accounts by the end, so this measures only the rest.
  Measurement measurement{Slot::graph, Measurement::Call::uses};
  const CUresult result = memory ? use_memory_graph(*process, *memory, runs, call) : call();
  const Bytes taken = measurement.end(memory ? CUDA_SUCCESS : result);
  if (taken != 0) grow_object(Slot::graph, graph, *measurement.context(), taken);
  if (result == CUDA_SUCCESS) first_uses.note(key);
  return result;
}

CUresult graph_memory_trim(CUdevice ordinal) noexcept {
  const CUresult result = driver().cuDeviceGraphMemTrim(ordinal);
  Process* process = result == CUDA_SUCCESS ? Process::running() : nullptr;
  if (process == nullptr) return result;
  process->contexts().for_each_gpu([&](Gpu& gpu) {
    if (gpu.ordinal() == ordinal) read_graph_memory(*process, gpu);
  });
  return result;
}

}  // namespace cudapool
