shim_sources += files(
  'c_api.cpp',
  'definitions.cpp',
  'dlsym.cpp',
  'driver_door.cpp',
  'exits.cpp',
  'intercept.cpp',
  'load.cpp',
  'newer_calls.cpp',
  'runtime_door.cpp',
)

# install_headers would lose the name of the folder's option, by which meson-python places files.
install_data('cudapool.h', install_dir: install_dirs['include'])
