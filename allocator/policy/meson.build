allocator_sources += files(
  'cache_size.cpp',
)
