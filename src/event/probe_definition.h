/*
 * probe_definition.h: probes that follow new threads and children.
 *
 * The uprobe and kprobe PMUs take a name by address, and the kernel reads that address again in each task that
 * inherits the event, which would make the target's fork() fail. Such probes are defined in tracefs for the duration.
 */
#pragma once

#include "event/event.h"

/** Defines the probe of @event, the @number-th of this process, and turns the event into its tracepoint. Gives 0 or an
 * errno. */
int skid_probe_define(struct skid_event_list *list, struct skid_event *event, size_t number);

/** Removes that definition, as freeing the list does. The event must be closed. */
void skid_probe_remove(struct skid_host *host, const struct skid_event *event);
