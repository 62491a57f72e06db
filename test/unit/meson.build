unit_sources = files(
  'foreign_trace_test.cpp',
  'options_test.cpp',
  'output_print_test.cpp',
  'report_test.cpp',
  'reporter_test.cpp',
  'script_name_test.cpp',
  'secrets_test.cpp',
  'sketch_test.cpp',
  'verdict_test.cpp',
)

reporting_sources = []
foreach name : ['observe/live_figures', 'observe/reporter', 'platform/descriptor', 'platform/output_file',
                'platform/own_stack', 'platform/standard_error', 'platform/start', 'platform/user_name']
  reporting_sources += files('../../shim/@0@.cpp'.format(name))
endforeach

unit = executable('unit', unit_sources, reporting_sources, unit_tested_command_sources, sketch_sources,
  dependencies: [replay, catch2],
  cpp_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  override_options: ['optimization=0'])
test('unit', unit, suite: seldom_under_tsan)

allocator_tests = executable('allocator_tests',
  'bitmap_test.cpp', 'decisions_test.cpp', 'dirty_spans_test.cpp', 'fill_test.cpp',
  'growth_test.cpp',
  'holdings_test.cpp', 'model_test.cpp',
  'pages_test.cpp', 'policy_test.cpp', 'pool_test.cpp', 'running_out_test.cpp',
  'spared_test.cpp', 'stream_order_test.cpp', 'stream_sharing_test.cpp',
  dependencies: [report, catch2],
  cpp_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  override_options: ['optimization=0'])
allocator_cases = ['~[million]']
if is_sanitized and not exhaustive
  # These long cases judge a policy's figures, and start no thread.
  allocator_cases += ['~"the allocator decides*"', '~"driver calls for each allocation*"',
    '~"streams that replace their blocks*"', '~"churn fills*"']
endif
if get_option('b_sanitize') == 'thread' and not exhaustive
  allocator_cases += '~"when a call runs out*"'
endif
test('allocator', allocator_tests, args: ' '.join(allocator_cases), timeout: 300)
test('a million operations', allocator_tests, args: '[million]', suite: seldom_sanitized + 'one-thread',
  timeout: 300)

test('diagnosis', executable('diagnosis_tests', 'diagnosis_test.cpp',
  dependencies: [report, catch2],
  override_options: ['optimization=0']), suite: 'one-thread')
