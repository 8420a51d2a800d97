skid_sources += files(
  'counts.c',
  'derived.c',
  'expression.c',
  'metrics.c',
)
