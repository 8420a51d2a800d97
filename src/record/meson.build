skid_sources += files(
  'branches.c',
  'cpu_time.c',
  'drain.c',
  'drops.c',
  'existing.c',
  'filters.c',
  'headers.c',
  'options.c',
  'plan.c',
  'recorder.c',
  'rewriter.c',
  'convert.c',
)
