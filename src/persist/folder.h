/*
 * folder.h: where persistent entries are pinned: one folder each, in skid/ on the BPF file system. That is at
 * $BPFFS_PATH, or else /sys/fs/bpf. An entry is there whole or not at all.
 */
#pragma once

#include "host/host.h"

enum {
	SKID_PERSIST_LONGEST_NAME = 63
};

struct skid_persist_name {
	char text[SKID_PERSIST_LONGEST_NAME + 1];
};

/** Takes NAME or persistent/NAME/, in any case, and refuses all but letters, digits, '_' and '-'. */
SKID_MUST_USE struct skid_error *skid_persist_name_parse(const char *text, struct skid_persist_name *out);

/** The names of the pinned entries. */
SKID_MUST_USE struct skid_error *skid_persist_folder_list(struct skid_listing *out);

/** Opens an entry's folder. The error has ENOENT if there is no such entry. */
SKID_MUST_USE struct skid_error *skid_persist_folder_open(const struct skid_persist_name *name, int *fd);

/** An error with EEXIST if the name is taken. */
SKID_MUST_USE struct skid_error *skid_persist_folder_check_free(const struct skid_persist_name *name);

/** Opens a pinned object. Gives a descriptor or a negative errno. */
int skid_persist_pin_open(int folder, const char *pin);

struct skid_persist_pin {
	int fd;
	char name[20];
};

/** Makes an entry of @pins. It mounts the BPF file system if need be, with a note. It forks, as does the next. */
SKID_MUST_USE struct skid_error *skid_persist_folder_create(const struct skid_persist_name *name,
							    const struct skid_persist_pin *pins, size_t count,
							    struct skid_notes *notes);

/** Works for an entry of any version. */
SKID_MUST_USE struct skid_error *skid_persist_folder_remove(const struct skid_persist_name *name);
