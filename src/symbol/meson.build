skid_sources += files(
  'cache.c',
  'demangle.c',
  'dwarf.c',
  'dwarf_files.c',
  'dwarf_lines.c',
  'dwarf_unit.c',
  'kallsyms.c',
  'kernel.c',
  'notes.c',
  'plt.c',
  'symbolizer.c',
  'table.c',
  'table_elf.c',
)
skid_deps += [cc.find_library('iberty')]
