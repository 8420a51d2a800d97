skid_sources += files(
  'collect.c',
  'input.c',
  'merge.c',
  'name_list.c',
  'order.c',
  'pipeline.c',
  'places.c',
  'ranges.c',
  'sample_filter.c',
  'selection.c',
  'stack.c',
  'trie.c',
)
