shim_sources += files(
  'circumstances.cpp',
  'housekeeper.cpp',
  'process.cpp',
)
