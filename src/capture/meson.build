skid_sources += files(
  'capture.c',
  'fallback.c',
  'kernel_features.c',
  'refusal.c',
  'rings.c',
  'target.c',
  'workload.c',
)
