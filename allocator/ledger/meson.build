allocator_sources += files(
  'account.cpp',
  'holdings.cpp',
)
