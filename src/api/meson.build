api_sources = files(
  'builder.c',
  'common.c',
  'counters.c',
  'events.c',
  'file.c',
  'session.c',
)
skid_sources += api_sources
