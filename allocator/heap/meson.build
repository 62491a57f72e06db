allocator_sources += files(
  'arena.cpp',
  'arena_ranges.cpp',
  'chunk_map.cpp',
  'dirty_spans.cpp',
  'windows.cpp',
)
