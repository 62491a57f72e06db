shim_sources += files(
  'circumstances.cpp',
  'contexts.cpp',
  'counted_locks.cpp',
  'gpu.cpp',
  'host_memory.cpp',
  'housekeeper.cpp',
  'process.cpp',
  'signal_handler.cpp',
  'streams.cpp',
)

# counted_locks.cpp says why.
process_link_args = []
foreach name : ['pthread_mutex_lock', 'pthread_mutex_trylock', 'pthread_mutex_unlock', 'malloc', 'aligned_alloc', 'free']
  process_link_args += '-Wl,--wrap=' + name
endforeach
