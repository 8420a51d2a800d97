/* side_band.h: makes up the records that tell what was there before a file began. They have time 0. */
#pragma once

#include "perfdata/header.h"

struct skid_side_band {
	const struct skid_recorded_event *event; /* Whose records they are. */
	struct skid_buf *out;
};

/** Ends a record that skid_record_begin() started at @position. */
void skid_side_band_end(const struct skid_side_band *to, size_t position, uint32_t pid, uint32_t tid);

void skid_side_band_kernel_mmap(const struct skid_side_band *to, const struct skid_mmap_record *mmap);
void skid_side_band_user_mmap(const struct skid_side_band *to, const struct skid_mmap_record *mmap);
void skid_side_band_comm(const struct skid_side_band *to, const struct skid_comm_record *comm);
void skid_side_band_ksymbol(const struct skid_side_band *to, const struct skid_ksymbol_record *ksymbol);
void skid_side_band_cgroup(const struct skid_side_band *to, uint64_t id, const char *path);
