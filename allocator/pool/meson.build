allocator_sources += files(
  'allocator.cpp',
  'device.cpp',
  'pool.cpp',
  'pool_growth.cpp',
  'pool_return.cpp',
  'pool_reuse.cpp',
)
