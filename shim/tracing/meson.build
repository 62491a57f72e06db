shim_sources += files(
  'recorder.cpp',
  'recorder_checkpoint.cpp',
  'trace_file.cpp',
)
