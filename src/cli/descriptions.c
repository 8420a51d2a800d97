/* descriptions.c: the opening paragraph of each man page. A new line starts each sentence, as roff likes. */
#include "cli/help.h"

static const struct cli_description descriptions[] = {
	{ "", "from-perf.md, install.md",
	  "skid samples programs and counts their events, with the commands, event syntax and perf.data of perf.\n"
	  "Stacks are complete and named with no flags, no root and no frame pointers.\n"
	  "A note on standard error says when a profile could mislead.\n"
	  "A flag of perf that skid lacks is refused with advice, and is never ignored." },
	{ "record", "record.md, events.md, filters.md, branches.md",
	  "Runs COMMAND and samples it, with its threads and children, until it ends.\n"
	  "With -p, -t, -u, -a, -C or -G it samples those instead, until COMMAND ends or skid is interrupted.\n"
	  "The default event is cycles, or cpu-clock on a machine with no PMU.\n"
	  "Stacks are unwound while recording, and the names of what was hit are stored, so the file is small and\n"
	  "can be read on another machine.\n"
	  "An earlier file of the same name becomes FILE.old.\n"
	  "At the end skid says how many samples were lost and how many stacks were cut." },
	{ "script", "script.md, filters.md",
	  "Prints the samples of a recording in order of time, each with its stack.\n"
	  "The text is that of perf script, so programs that read it keep working." },
	{ "report", "report.md, terminal.md, names.md, filters.md",
	  "Sums the samples of a recording, from skid or from perf.\n"
	  "On a terminal it opens a browser of the profile.\n"
	  "--stdio prints the table of perf report, with one row for each value of the sort keys." },
	{ "top", "terminal.md, record.md",
	  "Samples COMMAND, or the tasks or CPUs that the options name, and shows the hottest functions as it goes.\n"
	  "Old samples fade, so the list follows what is happening now." },
	{ "annotate", "annotate.md",
	  "Shows the source and disassembly of SYMBOL, or of the hottest functions, with the share of the samples\n"
	  "that each line and instruction has.\n"
	  "The binary must be the build that was recorded." },
	{ "flame", "flame.md",
	  "Draws the stacks of a recording as a flame graph, in one file that needs no server and no network." },
	{ "diff", "diff.md",
	  "Compares the absolute cost of each function in two recordings of the same work.\n"
	  "A change that sampling alone could explain is marked as noise." },
	{ "export", "flame.md",
	  "Writes the stacks of a recording, with their weights, in the format of another tool." },
	{ "persist", "persist.md",
	  "Keeps tracepoints and sampling events recording into a ring in the kernel, with no process running.\n"
	  "Any number of readers can come later, and none consumes anything.\n"
	  "It needs root, and Linux 6.1 or later with BTF." },
	{ "persist add", "persist.md, events.md, filters.md",
	  "Arms the entry NAME and exits.\n"
	  "Its ring overwrites the oldest records, and lasts until it is removed or the machine restarts.\n"
	  "A taken name is refused, and a failure leaves nothing behind." },
	{ "persist list", "persist.md", "Shows the entries, and how many records each holds and has overwritten." },
	{ "persist dump", "persist.md",
	  "Writes the records that NAME holds, in order, as a recording that skid and perf read." },
	{ "persist follow", "persist.md, script.md",
	  "Prints the records of NAME as they come, until it is interrupted or the entry is removed.\n"
	  "It says how many records were overwritten before it could read them." },
	{ "persist remove", "persist.md", "Stops each entry, and frees it with all that it holds." },
	{ "persist load", "persist.md",
	  "Arms each entry of FILE that is not armed yet.\n"
	  "A line [NAME] starts an entry, and lines KEY = VALUE give it the long options of skid persist add." },
	{ "mem", "memory.md",
	  "Records memory accesses, and reports where their data came from and what it belongs to." },
	{ "mem record", "memory.md, record.md",
	  "Records as skid record does, with this machine's events for loads and stores.\n"
	  "Each sample has its data address and, where the PMU gives them, its latency and source." },
	{ "mem report", "memory.md, report.md",
	  "Reports as skid report does, on a recording that has data addresses.\n"
	  "A sample weighs as much as its latency." },
	{ "c2c", "memory.md",
	  "Records memory accesses, and ranks the cache lines that move between the caches of different CPUs." },
	{ "c2c record", "memory.md, record.md",
	  "Records as skid record does, with the events and fields that skid c2c report needs." },
	{ "c2c report", "memory.md",
	  "Ranks cache lines by the loads that found them in another CPU's cache.\n"
	  "For each, it shows the offsets that were touched and the code that touched them." },
	{ "evlist", "file-format.md", "Prints the name of each event in a recording and, on request, its attributes." },
	{ "buildid-list", "names.md",
	  "Prints the build id and path of each binary in a recording.\n"
	  "A debug file is used only if it has the same id." },
	{ "convert", "file-format.md",
	  "Rewrites a recording without compression, and with callchains in place of copies of the stack.\n"
	  "The names of what was hit are stored, and the options select which samples to keep." },
	{ "stat", "stat.md, events.md",
	  "Runs COMMAND and counts its events, with those of its threads and children.\n"
	  "With -p, -t, -a, -C or -G it counts those instead.\n"
	  "The counts go to standard error, scaled up for any time in which an event had no counter." },
	{ "list", "events.md",
	  "Lists the names that -e and -M take on this machine.\n"
	  "A category, a word or a glob narrows the list." },
	{ "explain", "events.md",
	  "Parses events, and prints the perf_event_attr of each with the reason for every bit that was not typed." },
	{ "doctor", "events.md",
	  "Checks the kernel, its settings, the PMUs and this user's privileges.\n"
	  "For each thing that will not work, it says what would make it work." },
	{ "help", "install.md", "Prints the options and examples of a command, or lists the commands." },
	{ "version", "install.md", "Prints the version, in the form of perf version." },
};

const struct cli_description *cli_description_of(const char *command)
{
	for (size_t i = 0; i < SKID_COUNT(descriptions); i++) {
		if (!strcmp(descriptions[i].command, command))
			return &descriptions[i];
	}
	return NULL;
}
