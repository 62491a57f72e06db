unit_tested_command_sources = files('output_print.cpp', 'script_name.cpp')
command_sources = unit_tested_command_sources + files(
  'compare.cpp',
  'contest.cpp',
  'difference.cpp',
  'doctor.cpp',
  'export.cpp',
  'job.cpp',
  'job_view.cpp',
  'launch.cpp',
  'live.cpp',
  'main.cpp',
  'option_flags.cpp',
  'output_guard.cpp',
  'output_stream.cpp',
  'preload.cpp',
  'probe.cpp',
  'process_sums.cpp',
  'prometheus.cpp',
  'replay.cpp',
  'report.cpp',
  'report_files.cpp',
  'report_page.cpp',
  'roll_call.cpp',
  'run.cpp',
  'subcommand.cpp',
  'terminal.cpp',
  'top.cpp',
  'trace_input.cpp',
  'trim.cpp',
  'tune.cpp',
)

# The installed command finds its library relative to itself, so the tree can be moved.
libdir_from_bindir = run_command(find_program('python3'), '-c',
  'import os, sys; print(os.path.relpath(*sys.argv[1:]))',
  get_option('prefix') / get_option('libdir'), get_option('prefix') / get_option('bindir'),
  check: true).stdout().strip()
command_flags = [
  '-DCUDAPOOL_VERSION="@0@"'.format(meson.project_version()),
  '-DCUDAPOOL_LIBDIR_FROM_BINDIR="@0@"'.format(libdir_from_bindir),
]
