shim_sources = []
subdir('reporting')
