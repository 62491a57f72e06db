report_sources += files(
  'neighbours.cpp',
)

# The library, the command and the tests all link the layers from profile/ to ipc/ as one.
report = declare_dependency(
  dependencies: [allocator, json],
  link_with: static_library('report', report_sources,
    dependencies: [allocator, json],
    kwargs: linked_into_the_shim))
