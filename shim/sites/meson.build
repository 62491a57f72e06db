shim_sources += files(
  'alerts.cpp',
  'sites.cpp',
  'stacks.cpp',
  'symbols.cpp',
)

# symbols.cpp says why.
sites_link_args = ['-Wl,--wrap=dl_iterate_phdr']
if not libbacktrace.found()
  error('libbacktrace was not found. It comes with Debian\'s GCC, and with any GCC from 14 on.')
endif
