#include "test/sim/driver/graphs.hpp"

#include "test/sim/driver/capture.hpp"
#include "test/sim/driver/contexts.hpp"
#include "test/sim/driver/memory.hpp"
#include "test/sim/driver/overheads.hpp"
#include "test/sim/driver/pool.hpp"
#include "test/sim/driver/streams.hpp"
#include "test/sim/driver/transfers.hpp"

namespace cudapool::sim {
namespace {

bool is_graph_memory(CUdeviceptr address) {
  return std::ranges::any_of(machine().devices, [&](const Device& device) {
    return device.graph_addresses.contains(address);
  });
}

void publish(const std::shared_ptr<GraphBlock>& block) {
  const Region& region = *block->region;
  add_allocation({.kind = Kind::graph,
                  .base = region.address(),
                  .bytes = region.bytes(),
                  .device = block->device,
                  .graph_block = block});
}

void add_node(CUgraphNode* handle, Graph& graph, Node node) {
  out(handle) = reinterpret_cast<CUgraphNode>(&graph.nodes.emplace_back(std::move(node)));
}

// A device keeps the most that its graphs have needed at once, until it is trimmed.
void make_room_for(const Graph& graph) {
  std::map<Device*, std::uint64_t> needed;
  for (const Node& node : graph.nodes) {
    if (!node.block) continue;
    Device& device = *node.block->device;
    std::uint64_t& bytes = needed.try_emplace(&device, device.graph_bytes_in_use).first->second;
    if (node.type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
      bytes -= std::min(bytes, node.block->region->paged_bytes());
    } else if (!node.block->in_use) {
      bytes += node.block->region->paged_bytes();
      resize_or_refuse(device.graph_memory, std::max(bytes, device.graph_memory.bytes()));
    }
  }
}

void launch_graph(const std::shared_ptr<Graph>& graph, Stream& stream) {
  for (const Node& node : graph->nodes) {
    if (node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      require(!node.block->in_use || graph->frees_on_launch);
    }
  }
  make_room_for(*graph);
  for (const Node& node : graph->nodes) {
    if (node.type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
      machine().allocations.erase(node.block->region->address());
      end_use(*node.block);
    } else if (node.type != CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      enqueue(stream, node.step);
    } else if (!std::exchange(node.block->in_use, true)) {
      node.block->device->graph_bytes_in_use += node.block->region->paged_bytes();
      publish(node.block);
    }
  }
  // The graph's addresses stay its own until the launch is over, even if it is destroyed.
  enqueue(stream, {Work::marker, [graph] {}});
}

}  // namespace

Node allocation_node(Device& device, std::size_t bytes) {
  auto region = device.graph_addresses.take(bytes);
  require(region != nullptr, CUDA_ERROR_OUT_OF_MEMORY);
  const auto block = std::make_shared<GraphBlock>(GraphBlock{&device, std::move(region)});
  publish(block);
  return {CU_GRAPH_NODE_TYPE_MEM_ALLOC, {}, block};
}

Node free_node(CUdeviceptr address) {
  const auto block = allocation_starting_at(address).graph_block;
  require(block != nullptr);
  if (!block->in_use) machine().allocations.erase(address);
  return {CU_GRAPH_NODE_TYPE_MEM_FREE, {}, block};
}

void end_use(GraphBlock& block) {
  if (!std::exchange(block.in_use, false)) return;
  block.device->graph_bytes_in_use -= block.region->paged_bytes();
}

extern "C" {

CUresult cuGraphCreate(CUgraph* handle, unsigned flags) {
  return enter(__func__, [&] {
    require(handle != nullptr && flags == 0);
    *handle = machine().graphs.add(std::make_shared<Graph>());
  });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return enter(__func__, [&] { machine().graphs.remove(handle); });
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode* nodes, size_t* count) {
  return enter(__func__, [&] {
    auto& all = machine().graphs.at(handle)->nodes;
    for (std::size_t i = 0; nodes != nullptr && i < out(count); ++i) {
      nodes[i] = i < all.size() ? reinterpret_cast<CUgraphNode>(&all[i]) : nullptr;
    }
    out(count) = nodes == nullptr ? all.size() : std::min(*count, all.size());
  });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return enter(__func__, [&] { out(type) = out(reinterpret_cast<Node*>(node)).type; });
}

CUresult cuGraphAddHostNode(CUgraphNode* node, CUgraph graph, const CUgraphNode*, size_t,
                            const CUDA_HOST_NODE_PARAMS* parameters) {
  return enter(__func__, [&] {
    const Step step{Work::host, [call = out(parameters)] { call.fn(call.userData); }};
    add_node(node, *machine().graphs.at(graph), {CU_GRAPH_NODE_TYPE_HOST, step});
  });
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode*, size_t,
                                 const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return enter(__func__, [&] {
    require(out(parameters).func != nullptr);
    add_node(node, *machine().graphs.at(graph), {CU_GRAPH_NODE_TYPE_KERNEL, {Work::device}});
  });
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode*, size_t,
                              const CUDA_MEMCPY3D* copy, CUcontext) {
  return enter(__func__,
               [&] { add_node(node, *machine().graphs.at(graph), copy_node(out(copy))); });
}

CUresult cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode*, size_t,
                              const CUDA_MEMSET_NODE_PARAMS* set, CUcontext) {
  return enter(__func__,
               [&] { add_node(node, *machine().graphs.at(graph), checked_memset_node(out(set))); });
}

CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* set) {
  return enter(__func__,
               [&] { out(reinterpret_cast<Node*>(node)) = checked_memset_node(out(set)); });
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode handle, CUDA_MEMSET_NODE_PARAMS* set) {
  return enter(__func__, [&] {
    const Node& node = out(reinterpret_cast<Node*>(handle));
    require(node.memset.has_value(), CUDA_ERROR_NOT_SUPPORTED);
    out(set) = node.memset.value_or(CUDA_MEMSET_NODE_PARAMS{});
  });
}

CUresult cuGraphAddMemAllocNode(CUgraphNode* node, CUgraph handle, const CUgraphNode*, size_t,
                                CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  return enter(__func__, [&] {
    const auto graph = machine().graphs.at(handle);
    Device& device = device_at(out(parameters).poolProps.location.id);
    add_node(node, *graph, allocation_node(device, parameters->bytesize));
    parameters->dptr = graph->nodes.back().block->region->address();
  });
}

CUresult cuGraphAddMemFreeNode(CUgraphNode* node, CUgraph handle, const CUgraphNode*, size_t,
                               CUdeviceptr address) {
  return enter(__func__, [&] {
    const auto graph = machine().graphs.at(handle);
    add_node(node, *graph, free_node(address));
  });
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode handle, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  return enter(__func__, [&] {
    const Node& node = out(reinterpret_cast<Node*>(handle));
    require(node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    out(parameters) = {};
    parameters->poolProps.location = {CU_MEM_LOCATION_TYPE_DEVICE, node.block->device->ordinal};
    parameters->bytesize = node.block->region->bytes();
    parameters->dptr = node.block->region->address();
  });
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode handle, CUdeviceptr* address) {
  return enter(__func__, [&] {
    const Node& node = out(reinterpret_cast<Node*>(handle));
    require(node.type == CU_GRAPH_NODE_TYPE_MEM_FREE);
    out(address) = node.block->region->address();
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  return enter(__func__, [&] {
    require(handle != nullptr);
    const auto copy = std::make_shared<Graph>(*machine().graphs.at(graph));
    for (const Node& node : copy->nodes) {
      if (node.memset && !is_graph_memory(node.memset->dst)) checked_memset_node(*node.memset);
    }
    copy->frees_on_launch = (flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
    if (machine().settings.overheads && !copy->nodes.empty()) {
      const auto context = working_context();
      copy->context = context;
      copy->memory = take_overhead(context->device, copy->nodes.size() * graph_node_bytes);
    }
    *handle = machine().executables.add(copy);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return enter(__func__, [&] { machine().executables.remove(handle); });
}

CUresult cuGraphUpload(CUgraphExec handle, CUstream stream) {
  return enter(__func__, [&] {
    working_stream(stream);
    make_room_for(*machine().executables.at(handle));
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  return enter(__func__, [&] {
    const auto stream = working_stream(stream_handle);
    forbid_in_capture(*stream);
    launch_graph(machine().executables.at(handle), *stream);
  });
}

CUresult cuDeviceGraphMemTrim(CUdevice ordinal) {
  return enter(__func__, [&] {
    Device& device = device_at(ordinal);
    device.graph_memory.resize(device.graph_bytes_in_use);
  });
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice ordinal, CUgraphMem_attribute attribute,
                                      void* value) {
  return enter(__func__, [&] {
    require(attribute == CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT ||
                attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
            CUDA_ERROR_NOT_SUPPORTED);
    out(static_cast<cuuint64_t*>(value)) = device_at(ordinal).graph_memory.bytes();
  });
}

}  // extern "C"
}  // namespace cudapool::sim
