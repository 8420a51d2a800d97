skid_sources += files(
  'code.c',
  'expr_evaluate.c',
  'expr_parse.c',
  'fate.c',
  'fate_counter.c',
  'fate_text.c',
  'hardware_errors.c',
  'ibs.c',
  'ibs_dump.c',
  'instruction.c',
  'memory.c',
  'pebs.c',
  'objdump.c',
  'print_format.c',
  'print_pointee.c',
  'profileme.c',
  'recent_x86.c',
  'trace_field.c',
  'trace_print.c',
  'tracepoints.c',
)
skid_deps += dependency('libtraceevent', include_type: 'system')
skid_deps += dependency('capstone', include_type: 'system').partial_dependency(compile_args: true) # Loaded on first use.
