subdir('replay')
subdir('command')
subdir('export')
subdir('page')
cudapool_command = executable('cudapool', command_sources, export_sources, page_sources,
  cpp_args: command_flags,
  dependencies: [replay, cuda_headers, dl, dependency('CLI11', include_type: 'system')],
  install: true)
