cmocka = dependency('cmocka')
libdw = dependency('libdw') # An oracle.

# Each NAME is test_NAME.c. Those in the suite 'threads' also run under ThreadSanitizer.
foreach name, suite : {
  'base': 'threads',
  'demangle': 'unit',
  'symbols': 'unit',
  'decode': 'unit',
  'follow': 'unit',
  'haul': 'unit', # It reads what is being overwritten, by design.
  'ledger': 'unit',
  'cfi': [],
  'pipeline': 'threads',
}
  test(name,
    executable('test_' + name, 'test_' + name + '.c',
      include_directories: test_includes,
      dependencies: [skid_dep, cmocka, libdw],
    ),
    suite: suite,
    timeout: 300,
  )
endforeach
