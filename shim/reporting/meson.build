reporting_sources = files(
  'descriptor.cpp',
  'live_figures.cpp',
  'output_file.cpp',
  'own_stack.cpp',
  'reporter.cpp',
  'standard_error.cpp',
  'start.cpp',
)
shim_sources += reporting_sources
