shim_sources += files(
  'contexts.cpp',
  'gpu.cpp',
  'streams.cpp',
)
