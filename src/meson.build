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
  'record', 'count', 'analyse',
  'render',
  'browse',
]
  subdir(module)
endforeach

libskid = static_library('skid', skid_sources,
  include_directories: skid_includes,
  dependencies: skid_deps,
  gnu_symbol_visibility: 'hidden',
)
skid_dep = declare_dependency(link_with: libskid, include_directories: skid_includes, dependencies: skid_deps)

subdir('cli')
