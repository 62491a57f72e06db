#include "shim/hooks/bounds.hpp"

#include <cstring>

#include "shim/driver/array_bytes.hpp"

namespace cudapool::bounds {
namespace {

// Sizes that overflow are as large as can be.
Bytes times_plus(Bytes count, Bytes step, Bytes more) {
  Bytes sum = 0;
  const bool overflows =
      __builtin_mul_overflow(count, step, &sum) || __builtin_add_overflow(sum, more, &sum);
  return overflows ? std::numeric_limits<Bytes>::max() : sum;
}

struct Volume {
  Bytes width = 0;
  Bytes rows = 1;
  Bytes slices = 1;
};

struct Layout {
  Bytes pitch = 0;
  Bytes rows_in_slice = 0;

  [[nodiscard]] Bytes offset_of(Bytes x, Bytes y, Bytes z) const {
    return times_plus(times_plus(z, rows_in_slice, y), pitch, x);
  }
  // The last row and the last slice need not be whole.
  [[nodiscard]] Bytes extent_of(Volume volume) const {
    if (volume.width == 0 || volume.rows == 0 || volume.slices == 0) return 0;
    return offset_of(volume.width, volume.rows - 1, volume.slices - 1);
  }
};

bool holds_side(CUmemorytype type, const void* host, CUdeviceptr device, Bytes offset,
                Bytes extent) {
  if (type == CU_MEMORYTYPE_ARRAY) return true;
  const CUdeviceptr base = type == CU_MEMORYTYPE_HOST ? raw(to_address(host)) : device;
  return holds(base + offset, extent,
               type == CU_MEMORYTYPE_DEVICE ? Said::on_device : Said::anywhere);
}

template <typename Copy>
bool holds_volume(const Copy& copy) {
  const Volume volume{copy.WidthInBytes, copy.Height, copy.Depth};
  const Layout to{copy.dstPitch, copy.dstHeight};
  const Layout from{copy.srcPitch, copy.srcHeight};
  return holds_side(copy.dstMemoryType, copy.dstHost, copy.dstDevice,
                    to.offset_of(copy.dstXInBytes, copy.dstY, copy.dstZ), to.extent_of(volume)) &&
         holds_side(copy.srcMemoryType, copy.srcHost, copy.srcDevice,
                    from.offset_of(copy.srcXInBytes, copy.srcY, copy.srcZ), from.extent_of(volume));
}

// Lengths are in the elements of the copy's array, if it has one. A length of 0 means no padding.
bool holds_operand(const CUmemcpy3DOperand& operand, const CUmemcpy3DOperand& other,
                   const CUextent3D& extent) {
  if (operand.type != CU_MEMCPY_OPERAND_TYPE_POINTER) return true;
  const Bytes element =
      other.type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? least_element_bytes(other.op.array.array) : 1;
  const auto& own = operand.op.ptr;
  const Layout layout{times_plus(std::max(own.rowLength, extent.width), element, 0),
                      std::max(own.layerHeight, extent.height)};
  const Volume volume{times_plus(extent.width, element, 0), extent.height, extent.depth};
  return holds(own.ptr, layout.extent_of(volume), Said::anywhere);
}

// For a member of the union that the headers of CUDA 13.0 lack.
template <typename Member>
Member read_as(const CUgraphNodeParams& node) {
  Member member{};
  std::memcpy(&member, &node.memcpy, sizeof member);
  return member;
}

}  // namespace

bool holds(CUdeviceptr start, Bytes bytes, Said said) noexcept {
  Process* process = Process::running();
  if (process == nullptr || bytes == 0) return true;
  const Reach reach = process->allocator().reach(Address{start}, bytes);
  const bool is_refused =
      reach.overruns ||
      (reach.idle_in != nullptr && (said == Said::on_device || reach.idle_in->traits().on_card()));
  if (is_refused) [[unlikely]] {
    process->profiler().alerts().refused_copy(Address{start});
  }
  return !is_refused;
}

bool is_captured(CUstream stream) noexcept {
  Process* process = Process::running();
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (process != nullptr && process->timeline().capturing())
    driver().cuStreamIsCapturing(stream, &status);
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

bool holds_rows(CUdeviceptr start, Bytes pitch, Bytes element, Bytes width, Bytes rows) noexcept {
  return holds(start, Layout{pitch}.extent_of({times_plus(width, element, 0), rows}));
}

bool holds(const CUDA_MEMCPY2D& copy) noexcept {
  const Volume area{copy.WidthInBytes, copy.Height};
  const Layout to{copy.dstPitch};
  const Layout from{copy.srcPitch};
  return holds_side(copy.dstMemoryType, copy.dstHost, copy.dstDevice,
                    to.offset_of(copy.dstXInBytes, copy.dstY, 0), to.extent_of(area)) &&
         holds_side(copy.srcMemoryType, copy.srcHost, copy.srcDevice,
                    from.offset_of(copy.srcXInBytes, copy.srcY, 0), from.extent_of(area));
}

bool holds(const CUDA_MEMCPY3D& copy) noexcept { return holds_volume(copy); }
bool holds(const CUDA_MEMCPY3D_PEER& copy) noexcept { return holds_volume(copy); }

bool holds(const CUDA_MEMCPY3D_BATCH_OP& copy) noexcept {
  return holds_operand(copy.dst, copy.src, copy.extent) &&
         holds_operand(copy.src, copy.dst, copy.extent);
}

bool holds(const api::FabricCopy& copy) noexcept {
  const auto holds_end = [&](const api::FabricOperand& end) {
    return end.type != api::FabricOperand::is_pointer ||
           holds(end.pointer, copy.bytes, Said::anywhere);
  };
  return holds_end(copy.to) && holds_end(copy.from);
}

bool holds(const CUDA_MEMSET_NODE_PARAMS& set) noexcept {
  return holds_rows(set.dst, set.pitch, set.elementSize, set.width, set.height);
}

bool holds(const CUstreamBatchMemOpParams& operation) noexcept {
  switch (operation.operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
      return holds(operation.writeValue.address, sizeof(cuuint32_t));
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
      return holds(operation.writeValue.address, sizeof(cuuint64_t));
    default:
      return true;
  }
}

bool holds(const CUDA_BATCH_MEM_OP_NODE_PARAMS& node) noexcept {
  return described_batch(node.count, node.paramArray, 0);
}

bool holds(const CUgraphNodeParams& node) noexcept {
  switch (static_cast<int>(node.type)) {
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return holds(node.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET: {
      const auto& set = node.memset;
      return holds_rows(set.dst, set.pitch, set.elementSize, set.width, set.height);
    }
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return described_batch(node.memOp.count, node.memOp.paramArray, 0);
    case api::copy_batch_node: {
      const auto batch = read_as<api::CopyBatchNode>(node);
      return copy_batch(batch.to, batch.from, batch.sizes, batch.count, 0, 0, 0, 0);
    }
    case api::fabric_copy_node: {
      const auto batch = read_as<api::FabricCopyNode>(node);
      return described_batch(batch.count, batch.copies, 0);
    }
    default:
      return true;
  }
}

}  // namespace cudapool::bounds
