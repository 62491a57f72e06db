allocator_sources = []
subdir('options')
subdir('pool')
subdir('streams')
subdir('ledger')
subdir('device')
subdir('report')
subdir('diagnosis')
subdir('trace')

allocator = declare_dependency(
  include_directories: root_include,
  dependencies: [boost, fmt, json, threads],
  link_with: static_library('allocator', allocator_sources,
    include_directories: root_include,
    dependencies: [boost, fmt, json, threads],
    cpp_args: ['-ffunction-sections', '-fdata-sections'],
    gnu_symbol_visibility: 'inlineshidden',
    # One translation unit lets the hot path be inlined across layers.
    override_options: ['unity=on'],
    pic: true))
