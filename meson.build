project('skid', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=c17', 'warning_level=2', 'werror=true', 'optimization=2', 'debug=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DSKID_VERSION="@0@"'.format(meson.project_version()),
  '-Wconversion', '-Wno-sign-conversion', '-Wshadow', '-Wformat=2', '-Wundef', '-Wvla', '-Wwrite-strings',
  '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wimplicit-fallthrough',
  language: 'c',
)

persist_config = get_option('prefix') / get_option('sysconfdir') / 'skid/persist.conf'
subdir('src')
subdir('data')
skid = executable('skid', cli_sources, dependencies: skid_dep, install: true)
executable('symbolize', 'bench/symbolize.c', dependencies: skid_dep) # For comparing with llvm-symbolizer.

write_manual = [find_program('python3', native: true), files('tools/write_manual.py')]
custom_target(input: 'src/api/skid.h', output: 'libskid.3', install: true, install_dir: get_option('mandir') / 'man3',
  command: [write_manual, 'library', '@INPUT@', meson.project_version(), '@OUTPUT@'])
if meson.can_run_host_binaries() # The program writes its own pages, so a cross build has none.
  custom_target(output: 'man1', install: true, install_dir: get_option('mandir'),
    command: [write_manual, 'commands', skid, '@OUTPUT@'])
endif

data = get_option('datadir')
install_data('completions/skid.bash', rename: 'skid', install_dir: data / 'bash-completion/completions')
install_data('completions/_skid', install_dir: data / 'zsh/site-functions')
install_data('completions/skid.fish', install_dir: data / 'fish/vendor_completions.d')
install_subdir('docs', strip_directory: true, install_dir: data / 'doc/skid')
install_subdir('examples', install_dir: data / 'doc/skid')

if get_option('tests')
  subdir('tests')
endif
