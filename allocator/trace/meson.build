allocator_sources += files(
  'reader.cpp',
)
subdir('foreign')
