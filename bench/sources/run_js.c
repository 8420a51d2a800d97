/* Runs a script with Duktape: run_js FILE. */
#include <stdio.h>

#include "duktape.h"

int main(int argc, char **argv)
{
	static char text[1 << 20];
	FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
	if (!file || !fread(text, 1, sizeof(text) - 1, file))
		return 2;
	duk_context *context = duk_create_heap_default();
	int failed = duk_peval_string(context, text);
	puts(duk_safe_to_string(context, -1));
	return failed != 0;
}
