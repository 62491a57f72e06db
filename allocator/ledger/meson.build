allocator_sources += files(
  'account.cpp',
  'holdings.cpp',
  'pool_map.cpp',
)
