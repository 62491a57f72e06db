trace_tests = executable('trace_tests', 'format_test.cpp', 'replay_test.cpp',
  dependencies: [replay, catch2],
  cpp_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  override_options: ['optimization=0'])
test('trace', trace_tests, suite: 'one-thread', timeout: 120)

traced_job = executable('job', 'job.cpp',
  dependencies: [cuda_headers, threads],
  link_with: sim_runtime,
  override_options: ['optimization=0', 'debug=true'])

test('trace faithful', find_program('python3'),
  args: ['-B', files('faithful.py'), cudapool_command, libcudapool, traced_job],
  env: {'LD_LIBRARY_PATH': sim_folder},
  depends: sim_driver,
  suite: 'unsanitized',
  timeout: 180)

foreach script : ['recording', 'tensors', 'verdicts', 'views']
  test('trace ' + script, find_program('python3'),
    args: ['-B', files('test_' + script + '.py')],
    env: rig_env,
    depends: [cudapool_command, libcudapool, sim_driver, sim_nvml, steps, tensor_cache, traced_job],
    suite: 'unsanitized',
    timeout: 180)
endforeach

# For the sanitizers: several threads go round a small ring. That takes TSan a minute, so it
# usually stops in the first lap.
threaded_steps = get_option('b_sanitize') == 'thread' and not exhaustive ? '5000' : '40000'
test('trace threads', traced_job,
  args: ['1', threaded_steps, 'plain', 'async', 'threads'],
  env: preload_env + {
    'LD_LIBRARY_PATH': sim_folder,
    'CUDAPOOL_TRACE': meson.current_build_dir() / 'threads.trace',
    'CUDAPOOL_TRACE_LIMIT': '1M',
  },
  depends: [libcudapool, sim_driver],
  timeout: 180)
