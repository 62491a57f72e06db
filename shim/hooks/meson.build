shim_sources += files(
  'async.cpp',
  'contexts.cpp',
  'device.cpp',
  'free.cpp',
  'ipc.cpp',
  'memory_pools.cpp',
  'newer_captures.cpp',
  'pinned.cpp',
  'pressure.cpp',
  'queries.cpp',
  'serve.cpp',
  'streams.cpp',
)
