skid_sources += files(
  'browser.c',
  'canvas.c',
  'code_page.c',
  'flame_page.c',
  'focus.c',
  'frame.c',
  'live.c',
  'scout.c',
  'share_pages.c',
  'text_pages.c',
  'tree_pages.c',
  'widgets.c',
)
skid_deps += dependency('ncursesw', include_type: 'system').partial_dependency(includes: true) # The CLI loads it on first use.
