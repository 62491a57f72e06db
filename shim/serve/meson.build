shim_sources += files(
  'counting.cpp',
  'fill.cpp',
  'free.cpp',
  'managed_marks.cpp',
  'refusals.cpp',
  'serve.cpp',
  'tensors.cpp',
)
