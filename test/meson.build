catch2 = disabler()
if get_option('tests')
  catch2_library = dependency('catch2', include_type: 'system')
  catch2 = declare_dependency(
    include_directories: root_include,
    dependencies: [catch2_library, threads],
    link_with: static_library('catch_main', 'catch_main.cpp',
      # Instrumenting Catch2 itself doubles its compile time and finds nothing of ours.
      cpp_args: '-fno-sanitize=all',
      dependencies: catch2_library, override_options: ['optimization=0', 'debug=false']))
endif

# The environment of a program under the pool. A sanitized library needs its runtime loaded first.
preload_first = ''
foreach sanitizer, runtime : {'address': 'libasan.so', 'thread': 'libtsan.so'}
  if get_option('b_sanitize').contains(sanitizer)
    runtime_search = run_command(cpp.cmd_array(), '-print-file-name=' + runtime, check: true)
    preload_first = runtime_search.stdout().strip() + ':'
  endif
endforeach
preload_env = {'LD_PRELOAD': preload_first + (meson.project_build_root() / 'shim/libcudapool.so')}

subdir('sim')
if not get_option('tests')
  subdir_done()
endif

subdir('unit')
subdir('conformance')
subdir('hooks')
subdir('preload')
subdir('cli')
subdir('trace')
subdir('releases')
subdir('fuzz')
subdir('guest')
subdir('sites')
subdir('python')
subdir('card')
subdir('frameworks')
subdir('running_out')
subdir('bench')
subdir('scripts')
subdir('differential')
