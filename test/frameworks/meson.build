c10 = shared_library('c10', 'c10.cpp',
  include_directories: root_include,
  override_options: ['optimization=0'],
  build_by_default: false)
c10_cuda = shared_library('c10_cuda', 'c10_cuda.cpp', 'makers.cpp',
  include_directories: root_include,
  dependencies: [cuda_headers, threads],
  link_with: [c10, sim_runtime, sim_driver],
  override_options: ['optimization=0'],
  build_by_default: false)

from_cpp = executable('from_cpp', 'from_cpp.cpp',
  link_with: c10_cuda,
  override_options: ['optimization=0', 'debug=true', 'unity=off'],
  build_by_default: false)

tensor_tests_need = [from_cpp, cudapool_command, libcudapool, sim_driver, sites_scenes, sites_plugin]
test('tensors', find_program('python3'),
  args: ['-B', files('test_tensors.py')],
  env: rig_env,
  depends: tensor_tests_need + c10_cuda,
  suite: 'one-thread',
  timeout: 180)

torch = run_command('fetch-torch', '--find', check: false).stdout().strip()
if torch == ''
  test('tensors of the real libc10_cuda', find_program('sh'),
    args: ['-c', 'echo "PyTorch is not in .deps; scripts/test gets it from PyPI"; exit 77'],
    suite: 'unsanitized')
  subdir_done()
endif

real_cache = shared_module('real_cache', 'real_cache.cpp', 'makers.cpp',
  cpp_args: ['-isystem' + torch / 'include'],
  dependencies: [cuda_headers, threads, cpp.find_library('c10', dirs: torch / 'lib'),
                 cpp.find_library('c10_cuda', dirs: torch / 'lib')],
  link_with: sim_runtime,
  override_options: ['optimization=0'],
  build_by_default: false)
test('tensors of the real libc10_cuda', find_program('python3'),
  args: ['-B', files('test_tensors.py')],
  env: rig_env + {'REAL_CACHE': real_cache.full_path()},
  depends: tensor_tests_need + real_cache,
  suite: seldom_sanitized + 'one-thread',
  timeout: 180)
