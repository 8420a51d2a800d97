skid_sources += files(
  'expr_evaluate.c',
  'expr_parse.c',
  'print_format.c',
  'print_pointee.c',
  'trace_field.c',
  'trace_print.c',
  'tracepoints.c',
)
skid_deps += dependency('libtraceevent', include_type: 'system')
