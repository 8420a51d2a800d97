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

if get_option('tests')
  subdir('tests')
endif
