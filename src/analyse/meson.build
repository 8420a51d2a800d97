skid_sources += files(
  'analysis.c',
  'calls.c',
  'columns.c',
  'describer.c',
  'flame.c',
  'keys.c',
  'names.c',
  'outline.c',
  'place_keys.c',
  'sample_keys.c',
  'sections.c',
  'table.c',
)
