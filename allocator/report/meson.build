allocator_sources += files(
  'advice_section.cpp',
  'draft_file.cpp',
  'failure_section.cpp',
  'fragmentation_section.cpp',
  'json.cpp',
  'leaks_section.cpp',
  'pools_section.cpp',
  'site_names.cpp',
  'text.cpp',
  'time_section.cpp',
  'totals.cpp',
  'units.cpp',
)
