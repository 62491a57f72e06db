allocator_sources += files(
  'format.cpp',
  'open_trace.cpp',
  'own_reader.cpp',
  'reader.cpp',
  'records.cpp',
  'replay.cpp',
  'replayed_leaks.cpp',
  'replayed_memory.cpp',
  'replayed_streams.cpp',
  'texts.cpp',
  'tune.cpp',
  'writer.cpp',
)
subdir('foreign')
