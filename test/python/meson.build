probe_sources = python_sources
foreach name : ['observe/stacks', 'observe/symbols', 'observe/symbols_memory',
                'platform/descriptor', 'platform/dynamic_section', 'platform/own_stack']
  probe_sources += files('../../shim/@0@.cpp'.format(name))
endforeach
probe = shared_library('probe', 'probe.cpp', probe_sources,
  dependencies: [report, libbacktrace, threads],
  link_args: observe_link_args + ['-Wl,--wrap=pthread_mutex_lock', '-Wl,-Bsymbolic'],
  gnu_symbol_visibility: 'hidden',
  build_by_default: false)

python_programs = [
  probe,
  shared_module('bridge', 'bridge.cpp',
    dependencies: cuda_headers, link_with: sim_runtime, override_options: with_lines),
  executable('host', 'host.cpp',
    include_directories: root_include,
    dependencies: [cuda_headers, dl, threads], link_with: [sim_runtime, probe], override_options: with_lines),
]

foreach version : ['3.9', '3.10', '3.11', '3.12', '3.13', '3.14', '3.15', '3.13t', '3.14t']
  test('frames of Python ' + version, find_program('python3'),
    args: ['-B', files('test_frames.py'), version],
    env: rig_env,
    depends: [cudapool_command, libcudapool, sim_driver, sites_vendor, python_programs],
    # These three stand for the three shapes that a frame has had, and 3.9 for those not known.
    suite: ['one-thread'] + (version in ['3.9', '3.10', '3.11', '3.14'] ? [] : seldom_sanitized),
    timeout: 120)
endforeach
