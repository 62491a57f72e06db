steps = executable('steps', 'steps.cpp',
  dependencies: [cuda_headers, dl],
  link_with: sim_runtime,
  override_options: ['optimization=0', 'debug=true'])

no_chmod = shared_module('no_chmod', 'no_chmod.cpp', gnu_symbol_visibility: 'default')

foreach script : ['test_destinations', 'test_endings', 'test_files', 'test_launching', 'test_page',
                  'test_reading', 'test_snapshots', 'mpi_job']
  test('cli ' + script.replace('test_', ''), find_program('python3'),
    args: ['-B', files(script + '.py')],
    env: {'BUILD_ROOT': meson.project_build_root()},
    depends: [cudapool_command, libcudapool, sim_driver, steps, no_chmod],
    suite: 'unsanitized',
    timeout: 180)
endforeach
