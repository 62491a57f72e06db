// Stream capture and graphs.
#include "test/sim/runtime/door.hpp"

namespace cudapool::sim::runtime {
extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return forward(DRIVER(cuStreamBeginCapture_v2), stream, static_cast<CUstreamCaptureMode>(mode));
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph,
                                          const cudaGraphNode_t* after,
                                          const cudaGraphEdgeData* edges, size_t count,
                                          cudaStreamCaptureMode mode) {
  return forward(DRIVER(cuStreamBeginCaptureToGraph), stream, graph, after,
                 as<const CUgraphEdgeData>(edges), count, static_cast<CUstreamCaptureMode>(mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return forward(DRIVER(cuStreamEndCapture), stream, graph);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return forward(DRIVER(cuStreamIsCapturing), stream, as<CUstreamCaptureStatus>(status));
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** after, const cudaGraphEdgeData** edges,
                                     size_t* count) {
  return forward(DRIVER(cuStreamGetCaptureInfo_v3), stream, as<CUstreamCaptureStatus>(status),
                 as<cuuint64_t>(id), graph, after, reinterpret_cast<const CUgraphEdgeData**>(edges),
                 count);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return forward(DRIVER(cuThreadExchangeStreamCaptureMode), as<CUstreamCaptureMode>(mode));
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return forward(DRIVER(cuGraphCreate), graph, flags);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return forward(DRIVER(cuGraphDestroy), graph); }

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return forward(DRIVER(cuGraphGetNodes), graph, nodes, count);
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  return forward(DRIVER(cuGraphNodeGetType), node, as<CUgraphNodeType>(type));
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                 const cudaGraphNode_t* after, size_t count,
                                 const cudaHostNodeParams* parameters) {
  return forward(DRIVER(cuGraphAddHostNode), node, graph, after, count,
                 as<const CUDA_HOST_NODE_PARAMS>(parameters));
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                     const cudaGraphNode_t* after, size_t count,
                                     cudaMemAllocNodeParams* parameters) {
  return forward(DRIVER(cuGraphAddMemAllocNode), node, graph, after, count,
                 as<CUDA_MEM_ALLOC_NODE_PARAMS>(parameters));
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                    const cudaGraphNode_t* after, size_t count, void* pointer) {
  return forward(DRIVER(cuGraphAddMemFreeNode), node, graph, after, count, address_of(pointer));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
  return forward(DRIVER(cuGraphInstantiateWithFlags), executable, graph, flags);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return forward(DRIVER(cuGraphInstantiateWithFlags), executable, graph, flags);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return forward(DRIVER(cuGraphExecDestroy), executable);
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream) {
  return forward(DRIVER(cuGraphUpload), executable, stream);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return forward(DRIVER(cuGraphLaunch), executable, stream);
}

cudaError_t cudaDeviceGraphMemTrim(int device) {
  return forward(DRIVER(cuDeviceGraphMemTrim), device);
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, cudaGraphMemAttributeType attribute,
                                           void* value) {
  return forward(DRIVER(cuDeviceGetGraphMemAttribute), device,
                 static_cast<CUgraphMem_attribute>(attribute), value);
}

}  // extern "C"
}  // namespace cudapool::sim::runtime
