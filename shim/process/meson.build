shim_sources += files(
  'housekeeper.cpp',
  'listener.cpp',
  'process.cpp',
)
