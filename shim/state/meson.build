shim_sources += files(
  'card_meter.cpp',
  'contexts.cpp',
  'gpu.cpp',
  'mappings.cpp',
  'objects.cpp',
  'spilled_ranges.cpp',
  'streams.cpp',
)
