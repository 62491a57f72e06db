report_sources += files(
  'advice.cpp',
  'card_use.cpp',
  'climb.cpp',
  'early_warning.cpp',
  'folding.cpp',
  'frameworks.cpp',
  'leaks.cpp',
  'libraries.cpp',
  'post_mortem.cpp',
  'site_ledger.cpp',
  'trend.cpp',
  'verdict.cpp',
)
