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
  const Usage usage = context != nullptr ? context->gpu().device().usage() : Usage{};
  if (usage.total == 0) return result;
  if (Recorder* recorder = process->recorder(); recorder != nullptr) {
    recorder->happened({.action = Action::query, .device = context->gpu().ordinal()});
  }
  if (free != nullptr) *free = usage.free;
  if (total != nullptr) *total = usage.total;
  return result;
}

}  // namespace cudapool
