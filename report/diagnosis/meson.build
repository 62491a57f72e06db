report_sources += files(
  'advice.cpp',
  'climb.cpp',
  'early_warning.cpp',
  'folding.cpp',
  'frameworks.cpp',
  'leaks.cpp',
  'post_mortem.cpp',
  'python_code.cpp',
  'site_ledger.cpp',
  'trend.cpp',
  'verdict.cpp',
)
