# Compiled once, as one unit because Catch2's header dominates the time, and linked to each runtime.
conformance_cases = static_library('conformance_cases',
  'rig/child.cpp', 'rig/gpu.cpp', 'rig/memory.cpp', 'rig/streams.cpp',
  'allocation_test.cpp', 'contexts_test.cpp', 'devices_test.cpp', 'driver_test.cpp',
  'errors_test.cpp', 'graphs_test.cpp', 'memory_pools_test.cpp', 'pointers_test.cpp',
  'pressure_test.cpp', 'process_test.cpp', 'sharing_test.cpp', 'streams_test.cpp',
  'waiting_test.cpp',
  dependencies: [catch2.partial_dependency(includes: true, compile_args: true), cuda_headers],
  override_options: ['optimization=0', 'unity=on'])

# NVIDIA's own runtimes. The libraries go in as flags, or Meson would put the folder of the driver's
# stub on the run-time path.
fs = import('fs')
toolkit_lib = fs.parent(cuda_include[0]) / 'lib64'
if fs.exists(toolkit_lib / 'libcudart_static.a') and fs.exists(toolkit_lib / 'stubs/libcuda.so')
  foreach door, runtime : {'shared': '-lcudart', 'static': '-lcudart_static'}
    executable('conformance_gpu_' + door,
      link_whole: conformance_cases,
      dependencies: [catch2, dl],
      link_args: ['-L' + toolkit_lib, '-L' + toolkit_lib / 'stubs', runtime, '-lcuda', '-lrt'])
  endforeach
endif
