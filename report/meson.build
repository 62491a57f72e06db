report_sources += files(
  'file/draft_file.cpp',
  'json/json.cpp',
  'model/card_items.cpp',
  'text/advice_section.cpp',
  'text/card_section.cpp',
  'text/failure_section.cpp',
  'text/fragmentation_section.cpp',
  'text/leaks_section.cpp',
  'text/pools_section.cpp',
  'text/spill_section.cpp',
  'text/text.cpp',
  'text/time_section.cpp',
)
