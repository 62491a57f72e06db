unit_sources = files(
  'foreign_trace_test.cpp',
  'options_test.cpp',
  'report_test.cpp',
  'reporter_test.cpp',
  'sketch_test.cpp',
  'verdict_test.cpp',
)

unit = executable('unit', unit_sources, reporting_sources, sketch_sources,
  dependencies: [allocator, catch2],
  cpp_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  override_options: ['optimization=0'])
test('unit', unit)

allocator_tests = executable('allocator_tests',
  'bitmap_test.cpp', 'decisions_test.cpp', 'model_test.cpp', 'pool_test.cpp', 'stream_order_test.cpp',
  'stream_sharing_test.cpp',
  dependencies: [allocator, catch2],
  cpp_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  override_options: ['optimization=0'])
test('allocator', allocator_tests, args: '~[million]', timeout: 300)
test('a million operations', allocator_tests, args: '[million]', suite: 'one-thread', timeout: 300)

test('diagnosis', executable('diagnosis_tests', 'diagnosis_test.cpp',
  dependencies: [allocator, catch2],
  override_options: ['optimization=0']), suite: 'one-thread')
