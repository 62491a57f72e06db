shim_sources += files(
  'c_api.cpp',
  'dlsym.cpp',
  'driver_door.cpp',
  'exits.cpp',
  'load.cpp',
  'pytorch_door.cpp',
  'real_runtime.cpp',
  'runtime_door.cpp',
)

# install_headers would lose the name of the folder's option, by which meson-python places files.
install_data('cudapool.h', install_dir: install_dirs['include'])
