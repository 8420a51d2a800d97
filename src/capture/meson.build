skid_sources += files(
)
