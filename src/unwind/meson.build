skid_sources += files(
  'arm64.c',
  'expression.c',
  'joiner.c',
  'rules.c',
  'step.c',
  'unwinder.c',
  'x86_64.c',
)
