# Each NAME is fuzz_NAME.c. Outside `make fuzz` they are only compiled, which keeps them in step and lets lint see them.
foreach name : [
  'filter',
  'elf',
  'events',
  'instructions',
  'names',
  'persist',
  'recording',
  'unwind',
]
  source = 'fuzz_' + name + '.c'
  if get_option('fuzz')
    executable('fuzz_' + name, source, dependencies: skid_dep, link_args: '-fsanitize=fuzzer')
  else
    static_library('fuzz_' + name, source, dependencies: skid_dep)
  endif
endforeach
