allocator_sources += files(
  'reader.cpp',
)
