// Instantiated graphs, and the memory of their allocation nodes.
#pragma once

#include "shim/serve/counting.hpp"

namespace cudapool {

// `executable` has just been made from `graph`, or updated to it.
void note_nodes(CUgraphExec executable, CUgraph graph) noexcept;

// False if a block has been freed since a copy or a memset on it was added.
bool are_nodes_in_bounds(CUgraph graph) noexcept;

template <auto entry, typename... Arguments>
CUresult graph_instantiate(CUgraphExec* out, CUgraph graph, Arguments... arguments) noexcept {
  if (!are_nodes_in_bounds(graph)) return CUDA_ERROR_INVALID_VALUE;
  const CUresult result = making<Slot::graph, entry>(out, graph, arguments...);
  if (result == CUDA_SUCCESS) note_nodes(*out, graph);
  return result;
}

template <auto entry, typename... Arguments>
CUresult graph_update(CUgraphExec executable, CUgraph graph, Arguments... arguments) noexcept {
  const CUresult result = retrying<entry>(executable, graph, arguments...);
  Process* process = result == CUDA_SUCCESS ? Process::running() : nullptr;
  // An update can't add nodes.
  if (process != nullptr && process->objects().memory_of(executable)) note_nodes(executable, graph);
  return result;
}

// For a launch, or an upload, which takes the same memory and runs nothing.
CUresult use_graph(CUgraphExec graph, bool runs, const DriverCall& call) noexcept;

CUresult graph_memory_trim(CUdevice ordinal) noexcept;

}  // namespace cudapool
