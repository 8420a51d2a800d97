skid_sources += files(
  'follower.c',
  'memory.c',
  'x86_decode.c',
  'x86_execute.c',
  'x86_packed.c',
  'x86_packed_decode.c',
  'x86_real.c',
  'x86_wide.c',
)
