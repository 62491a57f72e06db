# What the library must leave alone in a process that has no use for it.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

unchanged = find_program('unchanged.sh')
guest_suites = ['guest', 'unsanitized']
guest_programs = []
guests = {
  'ls': ['0', 'ls', '-l', meson.current_source_dir()],
  'bash': ['7', 'bash', '-c', 'echo "$(echo a | tr a b)"; (exit 2); echo $?; echo said >&2; exit 7'],
  'python3': ['5', 'python3', meson.current_source_dir() / 'python_program.py'],
}

if meson.get_compiler('c').links('int main(void) { return 0; }', args: '-fsanitize=address', name: 'ASan')
  sanitized_program = executable('sanitized_program', 'sanitized_program.c',
    c_args: ['-D_GNU_SOURCE', '-fsanitize=address'], link_args: '-fsanitize=address',
    dependencies: dl, override_options: ['optimization=0'])
  guest_programs += sanitized_program
  guests += {'an ASan program': ['3', sanitized_program.full_path()]}
  test('ASan still catches an overrun under the pool', find_program('overrun_caught.sh'),
    args: [libcudapool, sanitized_program], suite: guest_suites)
else
  test('preloading changes nothing in an ASan program', find_program('sh'),
    args: ['-c', 'echo this compiler has no ASan; exit 77'], suite: guest_suites)
endif

foreach name, command : guests
  test('preloading changes nothing in ' + name, unchanged, args: [libcudapool] + command,
    depends: guest_programs, suite: guest_suites)
endforeach

test('the library links and exports only what it must', find_program('library_shape.sh'),
  args: libcudapool, suite: guest_suites)
