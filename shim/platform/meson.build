shim_sources += files(
  'counted_locks.cpp',
  'descriptor.cpp',
  'dynamic_section.cpp',
  'host_memory.cpp',
  'loader.cpp',
  'output_file.cpp',
  'own_stack.cpp',
  'redirect.cpp',
  'signal_handler.cpp',
  'standard_error.cpp',
  'start.cpp',
  'user_name.cpp',
)

# counted_locks.cpp says why.
platform_link_args = []
foreach name : ['pthread_mutex_lock', 'pthread_mutex_trylock', 'pthread_mutex_unlock', 'malloc', 'aligned_alloc', 'free']
  platform_link_args += '-Wl,--wrap=' + name
endforeach
