shim_sources += files(
  'array_bytes.cpp',
  'backings.cpp',
  'clearer.cpp',
  'context_handle.cpp',
  'driver.cpp',
  'mapped_pages.cpp',
  'nvml.cpp',
  'stream_progress.cpp',
)
