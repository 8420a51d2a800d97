skid_sources += files(
  'name_list.c',
  'ranges.c',
  'selection.c',
)
