shim_sources += files(
  'backings.cpp',
  'context_handle.cpp',
  'driver.cpp',
  'newer_calls.cpp',
  'stream_progress.cpp',
)
