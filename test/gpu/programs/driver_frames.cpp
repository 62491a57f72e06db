// The same kind of job on the driver API alone, with no runtime linked.
#include <cuda.h>

#include "must.hpp"

namespace {

// Adds its index to each word.
constexpr const char* ptx = R"(
.version 7.0
.target sm_50
.address_size 64
.visible .entry number(.param .u64 words) {
  .reg .b32 %block, %thread, %index, %word;
  .reg .b64 %base, %slot;
  ld.param.u64 %base, [words];
  mov.u32 %block, %ctaid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %index, %block, 256, %thread;
  mad.wide.u32 %slot, %index, 4, %base;
  ld.u32 %word, [%slot];
  add.u32 %word, %word, %index;
  st.u32 [%slot], %word;
  ret;
}
)";

unsigned process(unsigned frame, CUfunction number, CUstream stream) {
  const unsigned rows = 100 + frame % 9 * 150;
  const size_t words = size_t{rows} * 256;
  CUdeviceptr image, scratch;
  void* result;
  MUST(cuMemAlloc(&image, words * 4));
  MUST(cuMemAllocAsync(&scratch, words * 4, stream));
  MUST(cuMemAllocHost(&result, words * 4));
  MUST(cuMemsetD32Async(scratch, frame, words, stream));
  void* arguments[] = {&scratch};
  MUST(cuLaunchKernel(number, rows, 1, 1, 256, 1, 1, 0, stream, arguments, nullptr));
  MUST(cuMemcpyDtoDAsync(image, scratch, words * 4, stream));
  MUST(cuMemFreeAsync(scratch, stream));
  MUST(cuMemcpyDtoHAsync(result, image, words * 4, stream));
  // The only wait for the copy.
  MUST(cuMemFree(image));
  unsigned sum = 0;
  for (size_t i = 0; i < words; ++i) sum = sum * 31 + static_cast<unsigned*>(result)[i];
  MUST(cuMemFreeHost(result));
  return sum;
}

}  // namespace

int main() {
  CUcontext context;
  CUmodule module;
  CUfunction number;
  CUstream stream;
  MUST(cuInit(0));
  MUST(cuCtxCreate(&context, nullptr, 0, 0));
  MUST(cuModuleLoadData(&module, ptx));
  MUST(cuModuleGetFunction(&number, module, "number"));
  MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  unsigned sum = 0;
  for (unsigned frame = 0; frame < 180; ++frame) sum = sum * 31 + process(frame, number, stream);
  MUST(cuCtxDestroy(context));
  std::printf("RESULT %u\n", sum);
}
