shim_sources = files(
  'census/census.cpp',
  'census/heap_walk.cpp',
  'census/keepers.cpp',
  'census/objects.cpp',
  'census/paths.cpp',
  'census/torch_objects.cpp',
  'driver/array_bytes.cpp',
  'driver/backings.cpp',
  'driver/clearer.cpp',
  'driver/context_handle.cpp',
  'driver/driver.cpp',
  'driver/mapped_pages.cpp',
  'driver/nvml.cpp',
  'driver/stream_progress.cpp',
  'entry/c_api.cpp',
  'entry/definitions.cpp',
  'entry/dlsym.cpp',
  'entry/driver_door.cpp',
  'entry/exits.cpp',
  'entry/intercept.cpp',
  'entry/load.cpp',
  'entry/newer_calls.cpp',
  'entry/runtime_door.cpp',
  'frameworks/adapters.cpp',
  'frameworks/pytorch.cpp',
  'hooks/arrays.cpp',
  'hooks/async.cpp',
  'hooks/bounds.cpp',
  'hooks/code.cpp',
  'hooks/contexts.cpp',
  'hooks/device.cpp',
  'hooks/events.cpp',
  'hooks/graphs.cpp',
  'hooks/ipc.cpp',
  'hooks/managed.cpp',
  'hooks/mapped.cpp',
  'hooks/memory_info.cpp',
  'hooks/memory_pools.cpp',
  'hooks/pinned.cpp',
  'hooks/queries.cpp',
  'hooks/streams.cpp',
  'observe/alerts.cpp',
  'observe/census_taker.cpp',
  'observe/live_figures.cpp',
  'observe/profiler.cpp',
  'observe/recorder.cpp',
  'observe/recorder_checkpoint.cpp',
  'observe/reporter.cpp',
  'observe/site_sampler.cpp',
  'observe/stacks.cpp',
  'observe/symbols.cpp',
  'observe/symbols_memory.cpp',
  'observe/trace_file.cpp',
  'platform/counted_locks.cpp',
  'platform/descriptor.cpp',
  'platform/dynamic_section.cpp',
  'platform/host_memory.cpp',
  'platform/loader.cpp',
  'platform/output_file.cpp',
  'platform/own_stack.cpp',
  'platform/redirect.cpp',
  'platform/signal_handler.cpp',
  'platform/standard_error.cpp',
  'platform/start.cpp',
  'platform/user_name.cpp',
  'process/cache_emptier.cpp',
  'process/housekeeper.cpp',
  'process/listener.cpp',
  'process/process.cpp',
  'python/code.cpp',
  'python/code_ends.cpp',
  'python/interpreter.cpp',
  'python/layout.cpp',
  'python/lines.cpp',
  'python/pending_call.cpp',
  'python/task.cpp',
  'serve/counting.cpp',
  'serve/fill.cpp',
  'serve/free.cpp',
  'serve/managed_marks.cpp',
  'serve/refusals.cpp',
  'serve/serve.cpp',
  'serve/tensors.cpp',
  'state/card_meter.cpp',
  'state/contexts.cpp',
  'state/gpu.cpp',
  'state/mappings.cpp',
  'state/objects.cpp',
  'state/spilled_ranges.cpp',
  'state/streams.cpp',
)

# platform/counted_locks.cpp says why.
platform_link_args = []
foreach name : ['pthread_mutex_lock', 'pthread_mutex_trylock', 'pthread_mutex_unlock', 'malloc', 'aligned_alloc', 'free']
  platform_link_args += '-Wl,--wrap=' + name
endforeach

# observe/symbols.cpp and symbols_memory.hpp say why.
observe_link_args = ['-Wl,--wrap=dl_iterate_phdr', '-Wl,--wrap=mmap', '-Wl,--wrap=munmap']
if not libbacktrace.found()
  error('libbacktrace was not found. It comes with Debian\'s GCC, and with any GCC from 14 on.')
endif

# The tests of Python frames build these into a probe.
python_sources = files('python/code.cpp', 'python/code_ends.cpp', 'python/interpreter.cpp',
  'python/layout.cpp', 'python/lines.cpp')

# install_headers would lose the name of the folder's option, by which meson-python places files.
install_data('entry/cudapool.h', install_dir: install_dirs['include'])

exports = meson.current_source_dir() / 'entry' / 'exports.map'
libcudapool = shared_library('cudapool', shim_sources,
  dependencies: [report, cuda_headers, dl, libbacktrace],
  cpp_args: ['-ffunction-sections', '-fdata-sections'],
  link_args: ['-static-libstdc++', '-static-libgcc', '-Wl,--gc-sections', '-Wl,-z,nodelete',
              '-Wl,-z,now', '-Wl,-Bsymbolic', '-Wl,--version-script=' + exports] +
             observe_link_args + platform_link_args,
  link_depends: exports,
  gnu_symbol_visibility: 'inlineshidden',
  override_options: ['unity=on', 'unity_size=128'],
  install: true,
  install_dir: install_dirs['lib'])
