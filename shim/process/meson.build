shim_sources += files(
  'contexts.cpp',
  'gpu.cpp',
  'host_memory.cpp',
  'housekeeper.cpp',
  'process.cpp',
  'streams.cpp',
)
