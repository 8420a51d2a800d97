skid_sources += files(
  'script.c',
  'script_fields.c',
  'script_json.c',
  'script_places.c',
  'script_records.c',
  'script_source.c',
  'script_text.c',
)
