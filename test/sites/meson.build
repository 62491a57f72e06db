with_lines = ['optimization=0', 'debug=true', 'unity=off']
sites_scenes = executable('scenes', 'scenes.cpp',
  dependencies: [cuda_headers, dl, threads], link_with: sim_runtime, override_options: with_lines)
sites_plugin = shared_module('plugin', 'plugin.cpp',
  dependencies: cuda_headers, link_with: sim_runtime, override_options: with_lines)
sites_vendor = shared_module('vendor', 'vendor.cpp',
  dependencies: cuda_headers, link_with: sim_runtime, override_options: with_lines)
sites_programs = [
  sites_scenes,
  sites_plugin,
  sites_vendor,
  executable('growth', 'growth.cpp',
    dependencies: [cuda_headers, threads], link_with: sim_runtime, override_options: with_lines),
  corpus_native,
  shared_module('slow_driver', 'slow_driver.cpp'),
  executable('awkward', 'awkward.cpp',
    dependencies: [cuda_headers, dl, threads], link_with: [sim_runtime, sim_driver], override_options: with_lines),
]
foreach name, build : {
  'shared': [sim_runtime, with_lines],
  'static': [sim_runtime_static, with_lines],
  'optimised': [sim_runtime_static, ['optimization=2', 'debug=true']],
}
  sites_programs += executable('compressor_' + name, 'compressor.cpp',
    include_directories: root_include,
    dependencies: [cuda_headers, dl, threads],
    link_with: build[0],
    override_options: build[1])
endforeach

# nvcc's static runtime is one object, all of which is linked, whatever comes before it.
foreach name, runtime : {
  'shared': {'link_with': [libcudapool, sim_runtime]},
  'static': {'link_with': libcudapool, 'link_whole': sim_runtime_static},
}
  sites_programs += executable('linked_' + name, 'linked.c',
    kwargs: runtime,
    include_directories: include_directories('../../shim/entry'),
    dependencies: [cuda_headers, dl, threads],
    link_language: 'cpp')
endforeach

foreach name : ['sites', 'advice', 'growth', 'awkward places']
  test(name, find_program('python3'),
    args: ['-B', files('test_@0@.py'.format(name.underscorify()))],
    env: rig_env + {'PYTHONPATH': '@0@/test/cli:@0@/test/gpu'.format(meson.project_source_root())},
    depends: [cudapool_command, libcudapool, sim_driver, sites_programs],
    suite: 'unsanitized',
    timeout: 180)
endforeach
