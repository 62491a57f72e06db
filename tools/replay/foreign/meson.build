foreign_trace_sources = files(
  'csv_lines.cpp',
  'csv_values.cpp',
  'foreign.cpp',
  'pickle.cpp',
  'rmm_log.cpp',
  'snapshot_sites.cpp',
  'torch_snapshot.cpp',
)
