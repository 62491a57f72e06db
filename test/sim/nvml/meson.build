sim_nvml = shared_library('nvidia-ml', 'nvml.cpp',
  soversion: '1',
  include_directories: root_include,
  link_with: sim_driver,
  link_args: sim_link_args,
  override_options: sim_options)

# A folder of its own, so that a test can leave it off the library path.
sim_nvml_folder = meson.current_build_dir()
