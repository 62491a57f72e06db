#include "shim/hooks/code.hpp"

namespace cudapool {

CUresult use_code_first(const CodeUse& use, std::uint64_t key, const DriverCall& call) noexcept {
  Measurement measurement{Slot::module, Measurement::Call::uses};
  const CUresult result = call();
  const Bytes taken = measurement.end(result);
  if (result != CUDA_ERROR_OUT_OF_MEMORY) first_uses.note(key);
  Process* process = Process::running();
  if (process == nullptr) return result;
  if (taken != 0) {
    grow_object(Slot::module, process->objects().owner_of(use.handle), *measurement.context(),
                taken);
  }
  if (result == CUDA_SUCCESS && use.out != nullptr) {
    keep_books([&] { process->objects().add_member(*use.out, use.handle); });
  }
  return result;
}

// Stacks are resized at once. The heap is taken when the first kernel that uses it is loaded.
CUresult ctx_set_limit(CUlimit limit, std::size_t value) noexcept {
  Measurement measurement{Slot::context, Measurement::Call::sets_a_limit};
  const CUresult result = retrying<&Driver::cuCtxSetLimit>(limit, value);
  measurement.end(result);
  Context* context = measurement.context();
  if (result != CUDA_SUCCESS || context == nullptr) return result;
  if (limit == CU_LIMIT_MALLOC_HEAP_SIZE) context->heap_to_come.store(value);
  if (limit == CU_LIMIT_STACK_SIZE) {
    context->stack_limit.store(0);
    first_uses.forget_all();
  }
  return result;
}

}  // namespace cudapool
