#include "cli/command_output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "cli/messages.h"

enum {
	KEPT_BYTES = 1 << 20,
	READ_BYTES = 64 << 10,
};

struct skid_error *cli_command_output_open(struct cli_command_output *output)
{
	int ends[2];
	if ((output->streams[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0 || pipe2(ends, O_CLOEXEC))
		return skid_error_os(errno, "cannot make a pipe for the command's output");
	output->fd = ends[0];
	output->streams[STDOUT_FILENO] = ends[1];
	output->streams[STDERR_FILENO] = isatty(STDERR_FILENO) ? ends[1] : -1;
	fcntl(output->fd, F_SETFL, O_NONBLOCK);
	fcntl(output->fd, F_SETPIPE_SZ, KEPT_BYTES);
	return NULL;
}

void cli_command_output_cleanup(struct cli_command_output *output)
{
	skid_fd_cleanup(&output->fd);
	skid_fd_cleanup(&output->streams[STDIN_FILENO]);
	skid_fd_cleanup(&output->streams[STDOUT_FILENO]);
	skid_buf_cleanup(&output->text);
}

bool cli_command_output_take(struct cli_command_output *output)
{
	struct skid_buf *text = &output->text;
	if (text->size >= (size_t)2 * KEPT_BYTES) {
		output->dropped += text->size - KEPT_BYTES;
		memmove(text->data, text->data + text->size - KEPT_BYTES, KEPT_BYTES);
		text->size = KEPT_BYTES;
	}
	char *room = output->fd >= 0 ? skid_buf_reserve(text, READ_BYTES) : NULL;
	ssize_t size = room ? read(output->fd, room, READ_BYTES) : 0;
	text->size += SKID_MAX(size, 0);
	return size > 0;
}

void cli_command_output_print(struct cli_command_output *output)
{
	for (int reads = 0; reads < KEPT_BYTES / READ_BYTES && cli_command_output_take(output); reads++)
		continue;
	skid_error_free(skid_buf_flush(&output->text, STDOUT_FILENO, "standard output"));
	if (!output->dropped)
		return;
	struct skid_notes notes = { 0 };
	struct skid_error *note =
		skid_error_new("the first %" PRIu64 " bytes of the command's output were dropped", output->dropped);
	skid_notes_add(&notes, skid_error_hint(note, "have the command write to a file, or use --stdio"));
	cli_print_notes(&notes);
}
