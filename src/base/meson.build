skid_sources += files(
  'arena.c',
  'buf.c',
  'error.c',
  'file.c',
  'intern.c',
  'map.c',
  'pages.c',
  'radix.c',
  'parallel_text.c',
  'rows.c',
  'text.c',
  'vec.c',
  'workers.c',
)
skid_deps += [
  dependency('threads'),
  dependency('jansson'),
  dependency('libxxhash').partial_dependency(compile_args: true), # Used inline.
  cc.find_library('m'),
]
