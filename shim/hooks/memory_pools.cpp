#include "shim/hooks/memory_pools.hpp"

#include "shim/serve/retrying.hpp"

namespace cudapool {
namespace {

// The GPU whose default pool this is, if the pool serves blocks in its place.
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

Bytes used_by_program(Gpu& gpu) {
  return minus_or_zero(
      Process::running()->profiler().ledger().survey().live_bytes(gpu.device(), Kind::async),
      gpu.device().account(Kind::async).aside());
}

}  // namespace

CUresult mem_pool_get_attribute(CUmemoryPool pool, CUmemPool_attribute attribute,
                                void* value) noexcept {
  const CUresult result = driver().cuMemPoolGetAttribute(pool, attribute, value);
  Gpu* gpu = result == CUDA_SUCCESS ? gpu_of(pool) : nullptr;
  if (gpu == nullptr) return result;
  auto* bytes = static_cast<cuuint64_t*>(value);
  const Stock& pages = gpu->async_source_if_made()->pool->stock();
  if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) *bytes += pages.bytes();
  if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) *bytes += pages.high_water();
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
  Allocator& allocator = Process::running()->allocator();
  Source& source = *gpu->async_source_if_made();
  if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    allocator.set_threshold(source, *static_cast<cuuint64_t*>(value));
  if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) source.pool->stock().reset_high_water();
  if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
    Process::running()->profiler().ledger().survey().reset_high_water(gpu->device(), Kind::async);
  gpu->check_current_pool();
  return result;
}

CUresult mem_pool_trim_to(CUmemoryPool pool, std::size_t keep) noexcept {
  if (Gpu* gpu = gpu_of(pool); gpu != nullptr) {
    Process& process = *Process::running();
    const Lifetimes::Hold hold{process.lifetimes()};
    const Source& source = *gpu->async_source_if_made();
    const ReclaimGoal goal{.keep = keep, .spares_reserve = true};
    process.allocator().reclaimer().reclaim(*source.pool, goal);
    if (source.pool->stock().bytes() > keep) source.pool->make_holes_dirty();
    process.profiler().record(&Recorder::trimmed, source, goal);
  }
  return driver().cuMemPoolTrimTo(pool, keep);
}

// It may come before the first block, so the GPU's pages are made ready here.
CUresult mem_pool_set_access(CUmemoryPool pool, const CUmemAccessDesc* access,
                             std::size_t count) noexcept {
  CUresult result = retrying<&Driver::cuMemPoolSetAccess>(pool, access, count);
  Process* process = result == CUDA_SUCCESS ? Process::start() : nullptr;
  const auto location = process != nullptr ? process->pool_locations().find(pool) : std::nullopt;
  if (!location || !traits_of(location->kind).stream_ordered) return result;
  const Lifetimes::Hold hold{process->lifetimes()};
  Gpu* gpu = process->contexts().learn_gpu(location->ordinal);
  if (gpu == nullptr || gpu->async_source() == nullptr || gpu_of(pool) != gpu) return result;
  for (std::size_t index = 0; index < count && result == CUDA_SUCCESS; ++index) {
    result = call_with_room([&] { return gpu->async_pages()->set_access(access[index]); });
  }
  return result;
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
