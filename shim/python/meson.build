python_sources = files(
  'code.cpp',
  'code_ends.cpp',
  'interpreter.cpp',
  'layout.cpp',
  'lines.cpp',
)
shim_sources += python_sources + files('pending_call.cpp')
