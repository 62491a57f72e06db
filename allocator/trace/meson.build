own_reader_sources = files('format.cpp', 'own_reader.cpp', 'reader.cpp', 'records.cpp', 'texts.cpp')
allocator_sources += own_reader_sources + files(
  'open_trace.cpp',
  'replay.cpp',
  'replayed_failure.cpp',
  'replayed_leaks.cpp',
  'replayed_memory.cpp',
  'replayed_streams.cpp',
  'tune.cpp',
  'writer.cpp',
)
subdir('foreign')
