report_sources += files(
  'cache_finder.cpp',
  'format.cpp',
  'own_reader.cpp',
  'reader.cpp',
  'records.cpp',
  'texts.cpp',
  'writer.cpp',
)
own_reader_sources = files(
  'cache_finder.cpp', 'format.cpp', 'own_reader.cpp', 'reader.cpp', 'records.cpp', 'texts.cpp')
