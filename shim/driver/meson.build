shim_sources += files(
  'context_handle.cpp',
  'driver.cpp',
  'newer_calls.cpp',
  'sources.cpp',
  'stream_progress.cpp',
)
