allocator_sources += files(
  'timeline.cpp',
)
