skid_sources += files(
  'block.c',
  'event_name.c',
  'header.c',
)
