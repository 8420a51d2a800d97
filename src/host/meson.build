skid_sources += files(
  'cpus.c',
  'host.c',
  'kernel.c',
)
