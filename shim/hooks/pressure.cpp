#include "shim/hooks/pressure.hpp"

namespace cudapool {

CUresult mem_get_info(std::size_t* free, std::size_t* total) noexcept {
  const CUresult result = driver().cuMemGetInfo_v2(free, total);
  // A limit shows even before the first allocation.
  Process* process = result == CUDA_SUCCESS ? Process::start() : nullptr;
  if (process == nullptr) return result;
  const Lifetimes::Hold hold{process->lifetimes()};
  const RelaxedCapture relaxed;
  const Context* context = process->current_context();
  if (context == nullptr) return result;
  const Usage usage = process->allocator().reclaimer().usage(context->gpu().device());
  if (usage.total == 0) return result;
  process->observer().queried(context->gpu().device());
  if (free != nullptr) *free = usage.free;
  if (total != nullptr) *total = usage.total;
  return result;
}

}  // namespace cudapool
