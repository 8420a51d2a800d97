skid_includes = include_directories('.')
skid_sources = []
skid_deps = []

# One line a layer: a module uses only those on earlier lines, or to its left.
foreach module : [
  'base',
  'abi', 'arch', 'host', 'elf',
  'event', 'perfdata', 'cfi', 'process', 'filter',
  'capture', 'symbol', 'unwind', 'decode', 'follow',
  'bpf', 'profile',
  'record', 'persist', 'count', 'analyse',
  'render',
  'browse', 'api',
]
  subdir(module)
endforeach

modules = static_library('skid', skid_sources,
  include_directories: skid_includes,
  dependencies: skid_deps,
  gnu_symbol_visibility: 'hidden',
)
skid_dep = declare_dependency(link_with: modules, include_directories: skid_includes, dependencies: skid_deps)

# The program links the modules directly, so it starts no slower for there being a shared library.
libskid = shared_library('skid', objects: modules.extract_objects(api_sources),
  link_with: modules,
  dependencies: skid_deps,
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'api/libskid.map', '-Wl,-Bsymbolic-functions'],
  link_depends: 'api/libskid.map',
  version: meson.project_version(),
  install: true,
)
install_headers('api/skid.h')
import('pkgconfig').generate(name: 'libskid', version: meson.project_version(), libraries: ['-L${libdir}', '-lskid'],
  description: 'Count events, record stacks, and read and write perf.data')

subdir('cli')
