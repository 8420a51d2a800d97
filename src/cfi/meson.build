skid_sources += files(
  'cfi.c',
  'entry.c',
  'row.c',
  'table.c',
)
