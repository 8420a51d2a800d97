configure_file(input: 'skid-persist.service.in', output: 'skid-persist.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir'), 'config': persist_config},
  install_dir: get_option('prefix') / 'lib/systemd/system')
meson.add_install_script('install-config', files('persist.conf'), persist_config)
