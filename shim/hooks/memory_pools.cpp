#include "shim/hooks/memory_pools.hpp"

#include "shim/hooks/pressure.hpp"

namespace cudapool {
namespace {

// The GPU whose default pool this is, if chunks are cut from it.
Gpu* gpu_of(CUmemoryPool pool) {
  Process* process = Process::running();
  Gpu* found = nullptr;
  if (process == nullptr) return found;
  process->contexts().for_each_gpu([&](Gpu& gpu) {
    const Source* own = gpu.async_source_if_made();
    if (own != nullptr && own->pool != nullptr && gpu.default_pool() == pool) found = &gpu;
  });
  return found;
}

// The driver counts whole chunks as used, where the program expects its blocks.
Bytes used_by_program(Gpu& gpu) {
  return minus_or_zero(
      Process::running()->allocator().survey().live_bytes(gpu.device(), Kind::async),
      gpu.device().account(Kind::async).aside());
}

}  // namespace

CUresult mem_pool_get_attribute(CUmemoryPool pool, CUmemPool_attribute attribute,
                                void* value) noexcept {
  const CUresult result = driver().cuMemPoolGetAttribute(pool, attribute, value);
  Gpu* gpu = result == CUDA_SUCCESS ? gpu_of(pool) : nullptr;
  if (gpu == nullptr) return result;
  auto* bytes = static_cast<cuuint64_t*>(value);
  if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) *bytes = gpu->threshold();
  if (attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT) *bytes = used_by_program(*gpu);
  if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
    *bytes = gpu->device().account(Kind::async).high_water();
  return result;
}

CUresult mem_pool_set_attribute(CUmemoryPool pool, CUmemPool_attribute attribute,
                                void* value) noexcept {
  const CUresult result = driver().cuMemPoolSetAttribute(pool, attribute, value);
  Gpu* gpu = result == CUDA_SUCCESS ? gpu_of(pool) : nullptr;
  if (gpu == nullptr) return result;
  if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    gpu->set_threshold(*static_cast<cuuint64_t*>(value));
  if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
    Process::running()->allocator().survey().reset_high_water(gpu->device(), Kind::async);
  gpu->check_current_pool();
  return result;
}

CUresult mem_pool_trim_to(CUmemoryPool pool, std::size_t keep) noexcept {
  if (Gpu* gpu = gpu_of(pool); gpu != nullptr) {
    Process& process = *Process::running();
    const Lifetimes::Hold hold{process.lifetimes()};
    const Source& source = *gpu->async_source_if_made();
    const Reclaimer::Goal goal{.keep = keep, .only_settled = true};
    process.allocator().reclaimer().reclaim(*source.pool, goal);
    process.observer().trimmed(source, goal);
  }
  return driver().cuMemPoolTrimTo(pool, keep);
}

CUresult mem_pool_create(CUmemoryPool* pool, const CUmemPoolProps* properties) noexcept {
  const CUresult result = retrying<&Driver::cuMemPoolCreate>(pool, properties);
  if (result == CUDA_SUCCESS) {
    note_location(*pool, PoolLocation::of(properties->location, properties->allocType));
  }
  return result;
}

CUresult mem_pool_destroy(CUmemoryPool pool) noexcept {
  if (Process* process = Process::running(); process != nullptr) {
    process->contexts().for_each_gpu([&](Gpu& gpu) { gpu.meter().forget_pool(pool); });
  }
  return changing_pool<&Driver::cuMemPoolDestroy>(pool);
}

void note_location(CUmemoryPool pool, PoolLocation location) noexcept {
  if (Process* process = Process::start(); process != nullptr) {
    process->pool_locations().note(pool, location);
  }
}

void check_current_pools() noexcept {
  Process* process = Process::running();
  if (process == nullptr) return;
  process->contexts().for_each_gpu([](Gpu& gpu) {
    if (gpu.async_source_if_made() != nullptr) gpu.check_current_pool();
  });
}

}  // namespace cudapool
