shim_sources += files(
  'alerts.cpp',
  'live_figures.cpp',
  'profiler.cpp',
  'recorder.cpp',
  'recorder_checkpoint.cpp',
  'reporter.cpp',
  'site_sampler.cpp',
  'stacks.cpp',
  'symbols.cpp',
  'symbols_memory.cpp',
  'trace_file.cpp',
)

# symbols.cpp and symbols_memory.hpp say why.
observe_link_args = ['-Wl,--wrap=dl_iterate_phdr', '-Wl,--wrap=mmap', '-Wl,--wrap=munmap']
if not libbacktrace.found()
  error('libbacktrace was not found. It comes with Debian\'s GCC, and with any GCC from 14 on.')
endif
