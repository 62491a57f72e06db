catch2_library = dependency('catch2', include_type: 'system')
catch2 = declare_dependency(
  include_directories: root_include,
  dependencies: [catch2_library, threads],
  link_with: static_library('catch_main', 'catch_main.cpp',
    dependencies: catch2_library, override_options: ['optimization=0', 'debug=false']))

subdir('sim')
subdir('unit')
subdir('conformance')
subdir('cli')
