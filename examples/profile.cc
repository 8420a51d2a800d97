// Records a part of its own run, then prints how many samples each stack has. usage: profile FILE
#include <skid.h>

#include <ctime>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>

using Stacks = std::map<std::string, int>;

static void check(skid_error *err)
{
	if (!err)
		return;
	std::string message = skid_error_get_message(err);
	skid_error_free(err);
	throw std::runtime_error(message);
}

__attribute__((noinline)) void spin(double seconds)
{
	for (clock_t end = clock() + clock_t(seconds * CLOCKS_PER_SEC); clock() < end;)
		for (int i = 0; i < 1000000; i++)
			asm volatile("");
}

static bool add_stack(void *context, const skid_file_sample *sample)
{
	std::string stack = sample->truncated ? "[truncated]" : sample->comm;
	for (size_t i = sample->frame_count; i--;) {
		const char *function = sample->frames[i]->function;
		stack += ';';
		stack += function ? function : "[unknown]";
	}
	++(*static_cast<Stacks *>(context))[stack];
	return true;
}

int main(int argc, char **argv)
{
	const char *path = argc > 1 ? argv[1] : "perf.data";
	skid_session *session;
	check(skid_session_start(path, nullptr, &session));
	spin(0.3);
	check(skid_session_stop(session));
	skid_session_free(session);

	skid_file *file;
	Stacks stacks;
	check(skid_file_open(path, nullptr, &file));
	check(skid_file_each_sample(file, add_stack, &stacks));
	for (const skid_error *note = skid_file_notes(file); note; note = skid_error_get_next(note))
		std::cerr << "note: " << skid_error_get_message(note) << '\n';
	skid_file_free(file);
	for (const auto &entry : stacks)
		std::cout << entry.first << ' ' << entry.second << '\n';
}
