skid_sources += files(
  'arm64.c',
  'code_copies.c',
  'expression.c',
  'go.c',
  'joiner.c',
  'prologue.c',
  'rules.c',
  'step.c',
  'unwinder.c',
  'v8.c',
  'x86_64.c',
)
