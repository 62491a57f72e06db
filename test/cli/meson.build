steps = executable('steps', 'steps.cpp',
  dependencies: [cuda_headers, dl],
  link_with: sim_runtime,
  override_options: ['optimization=0', 'debug=true'])

foreach script : ['test_destinations', 'test_endings', 'test_launching', 'test_page', 'test_reading',
                  'test_snapshots', 'mpi_job']
  test('cli ' + script.replace('test_', ''), find_program('python3'),
    args: ['-B', files(script + '.py')],
    env: {'BUILD_ROOT': meson.project_build_root()},
    depends: [cudapool_command, libcudapool, sim_driver, steps],
    suite: 'unsanitized',
    timeout: 180)
endforeach
