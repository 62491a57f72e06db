linked_into_the_shim = {
  'cpp_args': ['-ffunction-sections', '-fdata-sections'],
  'gnu_symbol_visibility': 'inlineshidden',
  # One translation unit lets the hot path be inlined across layers.
  'override_options': ['unity=on'],
  'pic': true,
}

invariants = get_option('b_sanitize') == 'none' ? [] : ['-DCUDAPOOL_CHECKS_INVARIANTS']
linked_into_the_shim += {'cpp_args': linked_into_the_shim['cpp_args'] + invariants}

allocator_sources = files(
  'heap/arena.cpp',
  'heap/arena_ranges.cpp',
  'heap/chunk_map.cpp',
  'heap/dirty_spans.cpp',
  'heap/windows.cpp',
  'ledger/account.cpp',
  'ledger/holdings.cpp',
  'options/environment.cpp',
  'options/path_pattern.cpp',
  'options/printable.cpp',
  'options/rank.cpp',
  'options/spelling.cpp',
  'options/table.cpp',
  'options/values.cpp',
  'policy/cache_size.cpp',
  'pool/allocator.cpp',
  'pool/allocator_blocks.cpp',
  'pool/arena_set.cpp',
  'pool/chunks/chunk_store.cpp',
  'pool/chunks/chunk_supply.cpp',
  'pool/device.cpp',
  'pool/forwarder.cpp',
  'pool/idle_search.cpp',
  'pool/pages/page_growth.cpp',
  'pool/pages/page_store.cpp',
  'pool/pages/page_supply.cpp',
  'pool/pool.cpp',
  'pool/reclaimer.cpp',
  'pool/slow_path.cpp',
  'pool/spill/spill.cpp',
  'streams/timeline.cpp',
)

allocator = declare_dependency(
  include_directories: root_include,
  dependencies: [boost, fmt, threads],
  link_with: static_library('allocator', allocator_sources,
    include_directories: root_include,
    dependencies: [boost, fmt, threads],
    kwargs: linked_into_the_shim))
