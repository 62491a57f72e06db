# For the simulated GPU, with a static runtime as nvcc would link it. scripts/demo builds the one for
# a real GPU itself.
executable('edges-simulated', 'edges.cpp', 'stages_host.cpp',
  include_directories: root_include,
  dependencies: [cuda_headers, threads, dl],
  link_with: sim_runtime_static,
  override_options: ['debug=true'])
