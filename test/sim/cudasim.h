/* Controls of the simulated GPU. Its libcuda.so.1 exports them: link it, or find them with dlsym.
 *
 * A call is named without its suffixes: "cuMemAlloc" covers cuMemAlloc_v2, and "cuMemAllocAsync"
 * covers cuMemAllocAsync_ptsz. A null name stands for every call. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Calls that reached the driver since the start, or since cudasim_reset_calls. */
uint64_t cudasim_calls(const char* name);
void cudasim_reset_calls(void);

/* The nth such call from now (1 is the next) does nothing and returns `code`, a CUresult.
 * One failure is armed at a time, and an nth of 0 disarms it. */
void cudasim_fail(const char* name, uint64_t nth, int code);
/* The call that the last armed failure struck, or null if it has not struck. */
const char* cudasim_failed_call(void);

/* Card memory that this process has taken, in whole pages. */
uint64_t cudasim_used_bytes(int device);
uint64_t cudasim_peak_bytes(int device);
uint64_t cudasim_pinned_bytes(void);
/* Live allocations of every kind that have an address. */
uint64_t cudasim_allocations(void);

/* Sets how much of a card a pretended other process holds: `bytes`, or all that this process
 * leaves if that is less. Any thread may call it at any time, even before cuInit. */
void cudasim_set_neighbour(int device, uint64_t bytes);

/* What the stand-in NVML lists, read at one instant. Returns 0 if there is no such card. */
struct cudasim_use {
  uint64_t own_bytes; /* Without managed memory, which NVML gives to no process. */
  uint64_t neighbour_bytes;
  unsigned contexts;
  int neighbour_pid; /* Of a real process that shares the card, or 0. */
};
int cudasim_card_use(int device, struct cudasim_use* use);

/* A preloaded library may define this. The driver calls it, with no lock held, as each call begins.
 */
void cudasim_before_call(const char* symbol);

/* A CUfunction that belongs to no module. The simulated runtime launches through it. */
void* cudasim_kernel(const char* name);

#ifdef __cplusplus
}
#endif
