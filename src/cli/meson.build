cli_sources = files(
  'cmd_record.c',
  'event_options.c',
  'main.c',
  'messages.c',
  'options.c',
  'progress.c',
  'record_options.c',
)
