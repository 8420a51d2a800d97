skid_sources += files(
  'cpu_time.c',
  'drain.c',
  'existing.c',
  'headers.c',
  'options.c',
  'plan.c',
  'recorder.c',
  'rewriter.c',
)
