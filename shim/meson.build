shim_sources = []
subdir('platform')
subdir('python')
subdir('driver')
subdir('state')
subdir('observe')
subdir('process')
subdir('serve')
subdir('hooks')
subdir('entry')

exports = meson.current_source_dir() / 'entry' / 'exports.map'
libcudapool = shared_library('cudapool', shim_sources,
  dependencies: [report, cuda_headers, dl, libbacktrace],
  cpp_args: ['-ffunction-sections', '-fdata-sections'],
  link_args: ['-static-libstdc++', '-static-libgcc', '-Wl,--gc-sections', '-Wl,-z,nodelete',
              '-Wl,-z,now', '-Wl,-Bsymbolic', '-Wl,--version-script=' + exports] +
             observe_link_args + platform_link_args,
  link_depends: exports,
  gnu_symbol_visibility: 'inlineshidden',
  override_options: ['unity=on'],
  install: true,
  install_dir: install_dirs['lib'])
