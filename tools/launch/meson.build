launch_sources = files(
  'contest.cpp',
  'launch.cpp',
  'live.cpp',
  'output_print.cpp',
  'preload.cpp',
  'roll_call.cpp',
)
