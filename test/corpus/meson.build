corpus_native = executable('native', 'jobs/native.cpp',
  dependencies: cuda_headers,
  link_with: sim_runtime,
  override_options: ['optimization=0', 'debug=true', 'unity=off'],
  build_by_default: false)

test('corpus', find_program('python3'),
  args: ['-B', files('test_corpus.py')],
  env: rig_env,
  depends: cudapool_command,
  suite: seldom_sanitized + 'one-thread',
  timeout: 180)
