skid_sources += files(
  'folded.c',
  'overview.c',
  'report_calls.c',
  'report_json.c',
  'report_text.c',
  'script.c',
  'script_fields.c',
  'script_json.c',
  'script_places.c',
  'script_records.c',
  'script_source.c',
  'script_text.c',
)
