test('bench', find_program('python3'),
  args: ['-B', '-m', 'unittest', 'discover', '-s', meson.current_source_dir()],
  env: {'PYTHONPATH': meson.project_source_root() / 'tools/bench'},
  suite: 'unsanitized')
