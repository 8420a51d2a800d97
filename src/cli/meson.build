cli_sources = files(
  'cmd_export.c',
  'cmd_record.c',
  'cmd_script.c',
  'cmd_report.c',
  'event_options.c',
  'input_options.c',
  'main.c',
  'messages.c',
  'missing_commands.c',
  'options.c',
  'progress.c',
  'record_options.c',
)
