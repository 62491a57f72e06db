merge_sources = files(
  'difference.cpp',
  'job.cpp',
  'job_view.cpp',
  'process_rows.cpp',
  'process_sums.cpp',
)
