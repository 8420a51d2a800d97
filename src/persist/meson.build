skid_sources += files(
  'arm.c',
  'config.c',
  'entry.c',
  'export.c',
  'filter.c',
  'folder.c',
  'kernel_pmu.c',
  'plan.c',
  'ring.c',
  'translator.c',
)
