random_calls_code = static_library('random_calls',
  'context_steps.cpp', 'main.cpp', 'memory_steps.cpp', 'program.cpp', 'stream_steps.cpp',
  include_directories: root_include,
  dependencies: cuda_headers,
  override_options: ['optimization=0', 'unity=on'])

# A static runtime reaches the pool through the driver alone; a shared one through both doors.
random_calls = {}
foreach door, runtime : {'shared': sim_runtime, 'static': sim_runtime_static}
  random_calls += {door: executable('random_calls_' + door,
    link_whole: random_calls_code, link_with: [runtime, sim_driver], dependencies: [threads, dl])}
endforeach

scarce_host = shared_module('scarce_host', 'scarce_host.c', override_options: ['b_sanitize=none'])
