shim_sources += files(
  'adapters.cpp',
  'pytorch.cpp',
)
