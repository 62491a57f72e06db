allocator_sources += files(
  'environment.cpp',
  'path_pattern.cpp',
  'printable.cpp',
  'rank.cpp',
  'spelling.cpp',
  'table.cpp',
  'values.cpp',
)
