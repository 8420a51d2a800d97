skid_sources += files(
  'cfi.c',
  'entry.c',
  'go.c',
  'row.c',
  'table.c',
)
