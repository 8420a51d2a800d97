skid_sources += files(
  'input.c',
  'name_list.c',
  'order.c',
  'pipeline.c',
  'ranges.c',
  'selection.c',
  'stack.c',
)
