cli_sources = files(
  'event_options.c',
  'main.c',
  'messages.c',
  'options.c',
  'progress.c',
)
