shim_sources += files(
  'c_api.cpp',
  'dlsym.cpp',
  'driver_door.cpp',
  'load.cpp',
  'quick_exits.cpp',
  'real_runtime.cpp',
  'runtime_door.cpp',
)

install_headers('cudapool.h', install_dir: install_dirs['include'])
