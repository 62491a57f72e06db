shim_sources += files(
  'circumstances.cpp',
  'housekeeper.cpp',
  'listener.cpp',
  'process.cpp',
)
