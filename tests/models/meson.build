# The whole command line, with models of hardware PMUs behind the seam to the kernel.
executable('skid-model', 'pmu_model.c', 'snapshot_model.c', 'tagging_model.c',
  objects: skid.extract_all_objects(recursive: false),
  dependencies: skid_dep,
  link_args: '-Wl,--wrap=skid_host_init,--wrap=ring_buffer__new,--wrap=skid_capture_open,--wrap=uname',
)

# And with a kernel that has hundreds of busy CPUs.
if host_machine.cpu_family() == 'x86_64'
  executable('skid-many-cpus', 'many_cpus_model.c',
    objects: skid.extract_all_objects(recursive: false),
    dependencies: skid_dep,
    link_args: '-Wl,--wrap=skid_host_init,--wrap=poll',
  )
endif

# And with a kernel that keeps persistent events itself.
executable('skid-persistent', 'persistent_model.c',
  objects: skid.extract_all_objects(recursive: false),
  dependencies: skid_dep,
  link_args: '-Wl,--wrap=skid_host_init',
)
