// Memory pools.
#include "test/sim/runtime/door.hpp"

namespace cudapool::sim::runtime {
extern "C" {

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return forward(DRIVER(cuDeviceGetDefaultMemPool), pool, device);
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return forward(DRIVER(cuDeviceGetMemPool), pool, device);
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
  return forward(DRIVER(cuDeviceSetMemPool), device, pool);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return forward(DRIVER(cuMemPoolCreate), pool, as<const CUmemPoolProps>(properties));
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  return forward(DRIVER(cuMemPoolDestroy), pool);
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes) {
  return forward(DRIVER(cuMemPoolTrimTo), pool, bytes);
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return forward(DRIVER(cuMemPoolGetAttribute), pool, static_cast<CUmemPool_attribute>(attribute),
                 value);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return forward(DRIVER(cuMemPoolSetAttribute), pool, static_cast<CUmemPool_attribute>(attribute),
                 value);
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* grants,
                                 size_t count) {
  return forward(DRIVER(cuMemPoolSetAccess), pool, as<const CUmemAccessDesc>(grants), count);
}

cudaError_t cudaMemPoolGetAccess(cudaMemAccessFlags* flags, cudaMemPool_t pool,
                                 cudaMemLocation* location) {
  return forward(DRIVER(cuMemPoolGetAccess), as<CUmemAccess_flags>(flags), pool,
                 as<CUmemLocation>(location));
}

}  // extern "C"
}  // namespace cudapool::sim::runtime
