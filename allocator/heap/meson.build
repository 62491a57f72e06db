allocator_sources += files(
  'arena.cpp',
  'chunk_map.cpp',
)
