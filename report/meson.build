report_sources = files(
  'advice_section.cpp',
  'card_section.cpp',
  'draft_file.cpp',
  'failure_section.cpp',
  'fragmentation_section.cpp',
  'json.cpp',
  'leaks_section.cpp',
  'pools_section.cpp',
  'secret_names.cpp',
  'secrets.cpp',
  'site_names.cpp',
  'neighbours.cpp',
  'spill_section.cpp',
  'text.cpp',
  'time_section.cpp',
  'totals.cpp',
  'units.cpp',
)
subdir('diagnosis')
subdir('trace')

report = declare_dependency(
  dependencies: [allocator, json],
  link_with: static_library('report', report_sources,
    dependencies: [allocator, json],
    kwargs: linked_into_the_shim))
