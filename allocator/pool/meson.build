allocator_sources += files(
  'allocator.cpp',
  'arena_set.cpp',
  'chunk_store.cpp',
  'device.cpp',
  'forwarder.cpp',
  'idle_search.cpp',
  'nested_blocks.cpp',
  'pool.cpp',
  'reclaimer.cpp',
  'survey.cpp',
)
