reporting_sources = files(
  'descriptor.cpp',
  'live_figures.cpp',
  'output_file.cpp',
  'reporter.cpp',
  'standard_error.cpp',
  'start.cpp',
)
shim_sources += reporting_sources
