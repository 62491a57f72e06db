allocator_sources += files(
  'account.cpp',
  'pool_map.cpp',
)
