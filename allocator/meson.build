linked_into_the_shim = {
  'cpp_args': ['-ffunction-sections', '-fdata-sections'],
  'gnu_symbol_visibility': 'inlineshidden',
  # One translation unit lets the hot path be inlined across layers.
  'override_options': ['unity=on'],
  'pic': true,
}

invariants = get_option('b_sanitize') == 'none' ? [] : ['-DCUDAPOOL_CHECKS_INVARIANTS']
linked_into_the_shim += {'cpp_args': linked_into_the_shim['cpp_args'] + invariants}

allocator_sources = []
subdir('options')
subdir('heap')
subdir('streams')
subdir('ledger')
subdir('policy')
subdir('pool')

allocator = declare_dependency(
  include_directories: root_include,
  dependencies: [boost, fmt, threads],
  link_with: static_library('allocator', allocator_sources,
    include_directories: root_include,
    dependencies: [boost, fmt, threads],
    kwargs: linked_into_the_shim))
