api_sources = files(
  'common.c',
  'counters.c',
  'events.c',
  'file.c',
  'output.c',
  'session.c',
)
skid_sources += api_sources
