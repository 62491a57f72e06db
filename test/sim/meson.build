# -Bsymbolic: like the real libraries, these never call or hand out a preloaded library's hook.
sim_link_args = ['-Wl,-Bsymbolic', '-Wl,-z,nodelete']
# Optimising sanitized code takes longer than the tests then save.
sim_options = ['unity=on', is_sanitized ? 'optimization=0' : 'optimization=1']

sim_driver_code = static_library('cuda_code',
  prebuilt.get('cuda_code', files(
    'driver/arrays.cpp',
    'driver/async_memory.cpp',
    'driver/calls.cpp',
    'driver/capture.cpp',
    'driver/card_use.cpp',
    'driver/context_properties.cpp',
    'driver/contexts.cpp',
    'driver/devices.cpp',
    'driver/events.cpp',
    'driver/graphs.cpp',
    'driver/green_contexts.cpp',
    'driver/ipc.cpp',
    'driver/later_calls.cpp',
    'driver/lookup.cpp',
    'driver/machine.cpp',
    'driver/managed.cpp',
    'driver/memory.cpp',
    'driver/overheads.cpp',
    'driver/pages.cpp',
    'driver/physical.cpp',
    'driver/pointers.cpp',
    'driver/pool.cpp',
    'driver/queue.cpp',
    'driver/resources.cpp',
    'driver/settings.cpp',
    'driver/shareable_handles.cpp',
    'driver/shared_card.cpp',
    'driver/shared_pages.cpp',
    'driver/space.cpp',
    'driver/streams.cpp',
    'driver/transfers.cpp',
    'driver/virtual_memory.cpp',
  )),
  pic: true,
  include_directories: root_include,
  dependencies: [cuda_headers, threads],
  cpp_args: '-fno-semantic-interposition',
  override_options: sim_options)

sim_driver = shared_library('cuda',
  soversion: '1',
  link_whole: sim_driver_code,
  link_language: 'cpp',
  dependencies: threads,
  link_args: sim_link_args + ['-Wl,--version-script=' + meson.current_source_dir() / 'driver/exports.map'],
  link_depends: 'driver/exports.map')

sim_runtime_static = static_library('cudart_static',
  prebuilt.get('cudart_static', files(
    'runtime/devices.cpp',
    'runtime/door.cpp',
    'runtime/errors.cpp',
    'runtime/graphs.cpp',
    'runtime/kernels.cpp',
    'runtime/memory.cpp',
    'runtime/per_thread_forms.cpp',
    'runtime/pools.cpp',
    'runtime/streams.cpp',
    'runtime/transfers.cpp',
  )),
  pic: true,
  include_directories: root_include,
  dependencies: [cuda_headers, threads, dl],
  cpp_args: '-fno-semantic-interposition',
  override_options: sim_options)

# The same code under the name and the symbol version of each major release.
sim_runtimes = []
foreach version : ['13', '12', '11.0']
  soname = 'libcudart.so.' + version
  exports = configure_file(input: 'runtime/exports.map.in', output: soname + '.map',
    configuration: {'SONAME': soname})
  naming = {'soversion': version}
  name = 'cudart'
  if version != '13'
    name = version == '12' ? 'cudart.so' : 'cudart.so.11'
    naming = {'name_suffix': version.split('.')[-1]}
  endif
  sim_runtimes += shared_library(name,
    kwargs: naming,
    link_whole: sim_runtime_static,
    dependencies: [threads, dl],
    link_args: sim_link_args + ['-Wl,--version-script=' + meson.current_build_dir() / soname + '.map'],
    link_depends: exports,
    build_rpath: '$ORIGIN')
endforeach
sim_runtime = sim_runtimes[0]

# The runtimes load the driver with dlopen, so a test needs this folder in LD_LIBRARY_PATH.
sim_folder = meson.current_build_dir()
subdir('nvml')
alias_target('sim', sim_driver, sim_runtimes, sim_nvml)

simulation_test = executable('simulation_test',
  'async_pool_test.cpp', 'mapping_test.cpp', 'neighbour_test.cpp', 'overheads_test.cpp',
  'simulation_test.cpp',
  link_with: [sim_runtime, sim_driver, sim_nvml],
  dependencies: [catch2, cuda_headers, dl],
  override_options: ['optimization=0', 'unity=on'])
test('simulation', simulation_test, env: {'LD_LIBRARY_PATH': sim_folder}, suite: seldom_sanitized)
test('simulation with overheads', simulation_test,
  args: '[overheads]',
  env: {'LD_LIBRARY_PATH': sim_folder, 'CUDASIM_OVERHEADS': '1'},
  suite: seldom_sanitized)
