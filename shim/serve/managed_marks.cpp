#include "shim/serve/managed_marks.hpp"

namespace cudapool {
namespace {

bool clear_advice(ManagedRange range) {
  const auto unset = [&](CUmem_advise advice, CUdevice device) {
    return driver().cuMemAdvise(range.start, range.bytes, advice, device) == CUDA_SUCCESS;
  };
  int devices = 0;
  bool is_clear = driver().cuDeviceGetCount(&devices) == CUDA_SUCCESS &&
                  unset(CU_MEM_ADVISE_UNSET_READ_MOSTLY, CU_DEVICE_CPU) &&
                  unset(CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, CU_DEVICE_CPU);
  for (CUdevice device = CU_DEVICE_CPU; is_clear && device < devices; ++device) {
    is_clear = unset(CU_MEM_ADVISE_UNSET_ACCESSED_BY, device);
  }
  return is_clear;
}

bool detach(Context& context, CUdeviceptr start) {
  CUstream side = context.side_stream();
  return side != nullptr &&
         driver().cuStreamAttachMemAsync(side, start, 0, CU_MEM_ATTACH_GLOBAL) == CUDA_SUCCESS &&
         driver().cuStreamSynchronize(side) == CUDA_SUCCESS;
}

}  // namespace

bool clear_marks(const Claim& claim) noexcept {
  const Marks marks = claim.marks;
  // Advice is kept by the page, and small blocks share theirs.
  const bool shares_pages = claim.record.requested <= largest_small_block;
  if (marks.sync_memops || (marks.advised && shares_pages)) return false;
  if (!marks.advised && !marks.attached) return true;

  Context& context = Context::of(*claim.source);
  const InContext scope{context.get()};
  const RelaxedCapture relaxed;
  ManagedRange whole;
  return scope &&
         driver().cuMemGetAddressRange_v2(&whole.start, &whole.bytes, raw(claim.address)) ==
             CUDA_SUCCESS &&
         (!marks.advised || clear_advice(whole)) &&
         (!marks.attached || detach(context, whole.start));
}

}  // namespace cudapool
