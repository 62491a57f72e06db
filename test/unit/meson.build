unit_sources = files(
  'options_test.cpp',
  'report_test.cpp',
  'reporter_test.cpp',
)

unit = executable('unit', unit_sources, reporting_sources,
  dependencies: [allocator, catch2],
  cpp_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  override_options: ['optimization=0'])
test('unit', unit)
