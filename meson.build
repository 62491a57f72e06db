project('cudapool', 'c', 'cpp',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['cpp_std=c++20', 'buildtype=debugoptimized', 'warning_level=2', 'unity_size=64'])

cpp = meson.get_compiler('cpp')
root_include = include_directories('.')
threads = dependency('threads')
dl = cpp.find_library('dl', required: false)

cuda_include = get_option('toolkit_include')
if cuda_include.length() == 0
  cuda_include = ['/usr/local/cuda/include']
endif
cuda_flags = []
foreach folder : cuda_include
  cuda_flags += ['-isystem', folder]
endforeach
cuda_headers = declare_dependency(compile_args: cuda_flags)

# Header-only use keeps all of these out of the library's run-time needs.
boost = dependency('boost', include_type: 'system')
fmt = declare_dependency(
  compile_args: '-DFMT_HEADER_ONLY',
  dependencies: dependency('fmt', include_type: 'system').partial_dependency(includes: true, compile_args: true))
json = dependency('nlohmann_json', include_type: 'system')

subdir('allocator')
subdir('shim')
subdir('tools')
if get_option('tests')
  subdir('test')
endif
