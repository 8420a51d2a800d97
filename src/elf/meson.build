skid_sources += files(
  'binary.c',
  'build_id.c',
  'cache.c',
  'debug_file.c',
  'decompress.c',
  'download.c',
  'elf.c',
  'go_table.c',
  'image.c',
  'module.c',
)
skid_deps += [dependency('libdeflate'), dependency('libzstd'), dependency('liblzma')]
