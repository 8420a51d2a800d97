skid_sources += files(
  'accesses.c',
  'attr.c',
  'contention.c',
  'counts.c',
  'event.c',
  'fates.c',
  'annotate_json.c',
  'annotate_text.c',
  'diff.c',
  'firefox.c',
  'flame_svg.c',
  'flame_page.c',
  'folded.c',
  'palette.c',
  'pprof.c',
  'speedscope.c',
  'view.c',
  'header.c',
  'json.c',
  'overview.c',
  'persist.c',
  'report_calls.c',
  'report_hierarchy.c',
  'report_json.c',
  'report_rows.c',
  'report_section.c',
  'report_text.c',
  'script.c',
  'script_code.c',
  'script_fields.c',
  'script_json.c',
  'script_places.c',
  'script_records.c',
  'script_source.c',
  'script_text.c',
)

# The page's scripts share one scope, in this order.
page_files = {
  'markup': ['page/page.html'],
  'style': ['page/page.css'],
  'script': ['page/data.js', 'page/frames.js', 'page/graph.js', 'page/timeline.js', 'page/table.js', 'page/main.js'],
}
foreach name, inputs : page_files
  joined = custom_target(input: inputs, output: 'page_' + name + '.txt', capture: true,
    command: [find_program('cat', native: true), '@INPUT@'])
  skid_sources += custom_target(input: joined, output: 'page_' + name + '.h', feed: true, capture: true,
    command: [find_program('xxd', native: true), '-i'])
endforeach
