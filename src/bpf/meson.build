libbpf = dependency('libbpf')

# The programs use no architecture's types, so this machine's headers serve a cross build too.
clang = find_program('clang', native: true)
multiarch = run_command(clang, '-print-multiarch', check: true).stdout().strip()
compile_bpf = [
  clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-ffreestanding', '-Wall', '-Wextra', '-Werror',
  '-I' + meson.project_source_root() / 'src', '-idirafter', '/usr/include/' + multiarch,
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]
foreach name : ['filter', 'persist', 'snapshot']
  object = custom_target(input: name + '.bpf.c', output: name + '.bpf.o', depfile: name + '.bpf.d',
    command: compile_bpf)
  skid_sources += custom_target(input: object, output: name + '_object.h', feed: true, capture: true,
    command: [find_program('xxd', native: true), '-i'])
endforeach

skid_sources += files(
  'kernel_filter.c',
  'persist_programs.c',
  'snapshots.c',
)
skid_deps += libbpf
