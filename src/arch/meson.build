skid_sources += files(
  'arch.c',
)
