# A sanitizer's runtime can't share the process with RTLD_DEEPBIND or with patched code.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

# These link the driver and the runtime by NVIDIA's names, so the same files run on a real GPU.
hooking = {'link_with': [sim_runtime, sim_driver], 'dependencies': [cuda_headers, dl]}
hooking_libraries = [
  shared_module('messages', 'message_library.cpp', kwargs: hooking),
  shared_module('deep', 'plugin.cpp', kwargs: hooking),
]
hooks_test = executable('hooks_test', 'hooks_test.cpp',
  link_whole: conformance_rig,
  link_with: [sim_runtime, sim_driver],
  dependencies: [catch2, cuda_headers, dl],
  override_options: ['optimization=0'])

ucx_search = run_command('sh', '-c', 'ls -d "$0"/.deps/venv/lib/python*/site-packages/libucx/lib',
  meson.project_source_root(), check: false)
foreach way, how : conformance_ways
  test('other hooks, ' + way, hooks_test,
    env: {'LD_LIBRARY_PATH': sim_folder, 'UCX_LIBRARIES': ucx_search.stdout().strip()} + how['env'],
    depends: hooking_libraries + how['depends'],
    suite: ['conformance', 'unsanitized'])
endforeach
