custom_target('cudapool.1',
  output: 'cudapool.1',
  command: [find_program('python3'), files('man_page.py'), cudapool_command],
  capture: true,
  install: true,
  install_dir: install_dirs['man'] / 'man1')

if get_option('wheel')
  custom_target('notices',
    output: 'THIRD-PARTY-NOTICES.txt',
    command: [find_program('python3'), '-X', 'utf8', files('notices.py'), chart_library, cpp.cmd_array()],
    capture: true,
    install: true,
    install_dir: get_option('datadir') / 'share/doc/cudapool')
else
  import('pkgconfig').generate(
    name: 'cudapool',
    description: 'A memory pool and memory report for CUDA programs',
    # A program that calls nothing of the C API still needs the library loaded.
    libraries: ['-L${libdir}', '-Wl,--push-state,--no-as-needed,-lcudapool,--pop-state'],
    install_dir: get_option('libdir') / 'pkgconfig')
endif
