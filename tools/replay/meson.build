replay_sources = files(
  'open_trace.cpp',
  'player_blocks.cpp',
  'pytorch_cache.cpp',
  'replay.cpp',
  'replayed_memory.cpp',
  'replayed_profile.cpp',
  'replayed_streams.cpp',
  'replayed_tensors.cpp',
  'tune.cpp',
)
subdir('foreign')

replay = declare_dependency(
  dependencies: report,
  link_with: static_library('replay', replay_sources, foreign_trace_sources,
    dependencies: report,
    override_options: ['unity=on']))
