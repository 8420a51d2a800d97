skid_sources += files(
  'record.c',
  'sample.c',
  'swap.c',
)
