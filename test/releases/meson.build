release_sample = executable('sample', 'sample.cpp',
  dependencies: cuda_headers,
  link_with: sim_runtime,
  override_options: ['optimization=0', 'debug=true'])

foreach release : ['0.1.0', '0.2.0', '0.3.0']
  test('release ' + release, find_program('python3'),
    args: ['-B', files('test_release.py')],
    env: rig_env + {
      'RELEASE': meson.current_source_dir() / release,
      'SAMPLE': release_sample.full_path(),
    },
    depends: [cudapool_command, libcudapool, sim_driver, release_sample],
    suite: seldom_sanitized + 'one-thread',
    timeout: 180)
endforeach
