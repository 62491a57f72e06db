c10 = shared_library('c10', 'c10.cpp', include_directories: root_include, build_by_default: false)
c10_cuda = shared_library('c10_cuda', 'c10_cuda.cpp',
  include_directories: root_include,
  dependencies: [cuda_headers, threads],
  link_with: [c10, sim_runtime, sim_driver],
  build_by_default: false)

test('tensors', find_program('python3'),
  args: ['-B', files('test_tensors.py')],
  env: {
    'BUILD_ROOT': meson.project_build_root(),
    'PYTHONPATH': meson.project_source_root() / 'test/cli',
  },
  depends: [cudapool_command, libcudapool, sim_driver, sites_programs, c10_cuda],
  suite: 'unsanitized',
  timeout: 180)
