test_includes = include_directories('.')
subdir('unit')
subdir('fuzz')
subdir('models')
