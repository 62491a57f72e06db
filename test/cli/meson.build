steps = executable('steps', 'steps.cpp',
  dependencies: [cuda_headers, dl],
  link_with: sim_runtime,
  override_options: ['optimization=0', 'debug=true'])

no_chmod = shared_module('no_chmod', 'no_chmod.cpp', gnu_symbol_visibility: 'default')

slow_names = shared_module('slow_names', 'slow_names.cpp',
  dependencies: [cuda_headers, threads],
  link_with: sim_runtime,
  gnu_symbol_visibility: 'default')

tensor_cache = shared_module('c10_cuda', 'tensor_cache.cpp',
  dependencies: cuda_headers,
  link_with: [sim_runtime, sim_driver],
  gnu_symbol_visibility: 'default',
  override_options: ['optimization=0'])

foreach script : ['test_checks', 'test_destinations', 'test_endings', 'test_files', 'test_kinds',
                  'test_launching', 'test_metrics', 'test_page', 'test_reading', 'test_secrets',
                  'test_snapshots', 'mpi_job']
  test('cli ' + script.replace('test_', ''), find_program('python3'),
    args: ['-B', files(script + '.py')],
    env: rig_env,
    depends: [cudapool_command, libcudapool, sim_driver, sim_nvml, steps, no_chmod, slow_names,
              tensor_cache, sites_scenes],
    suite: ['one-thread'] + (script in ['test_page', 'mpi_job'] ? seldom_sanitized : []),
    timeout: 180)
endforeach
