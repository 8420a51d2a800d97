skid_sources += files(
  'machine.c',
  'maps.c',
)
