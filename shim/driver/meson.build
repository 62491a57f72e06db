shim_sources += files(
  'driver.cpp',
  'loader.cpp',
  'sources.cpp',
  'stream_progress.cpp',
)
