skid_sources += files(
  'account.c',
  'block.c',
  'event_name.c',
  'header.c',
)
