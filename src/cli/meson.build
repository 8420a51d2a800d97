cli_sources = files(
  'cmd_record.c',
  'cmd_script.c',
  'event_options.c',
  'input_options.c',
  'main.c',
  'messages.c',
  'missing_commands.c',
  'options.c',
  'progress.c',
  'record_options.c',
)
