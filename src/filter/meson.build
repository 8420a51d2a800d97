skid_sources += files(
  'diagnose.c',
  'filter.c',
  'parse.c',
  'terms.c',
)
