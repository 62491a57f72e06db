subdir('replay')
subdir('export')
subdir('page')
subdir('merge')
subdir('launch')
subdir('command')
cudapool_command = executable('cudapool', command_sources, export_sources, page_sources,
  merge_sources, launch_sources, 'terminal/terminal.cpp',
  cpp_args: command_flags,
  dependencies: [replay, cuda_headers, dl, dependency('CLI11', include_type: 'system')],
  install: true)
