/* symbolize FILE: prints, for each link-time address on standard input, what llvm-symbolizer --no-demangle would. */
#include <inttypes.h>
#include <stdio.h>

#include "symbol/symbolizer.h"

static void print_address(struct skid_symbolizer *symbolizer, struct skid_binary *binary, uint64_t vaddr)
{
	struct skid_source_frame frames[SKID_MAX_INLINE_DEPTH];
	const struct skid_symbol *symbol = NULL;
	size_t count = 0;
	uint64_t offset;
	if (skid_elf_offset_of(skid_binary_elf(binary), vaddr, &offset)) {
		symbol = skid_symbolizer_function(symbolizer, binary, offset);
		count = skid_symbolizer_source(symbolizer, binary, offset, frames);
	}
	if (!count)
		frames[count++] = (struct skid_source_frame){ 0 };
	if (symbol && symbol->linkage_name)
		frames[count - 1].linkage_name = symbol->linkage_name;
	for (const struct skid_source_frame *frame = frames; frame < frames + count; frame++)
		printf("%s\n%s:%" PRIu32 "\n", frame->linkage_name ? frame->linkage_name : "??",
		       frame->file ? frame->file : "??", frame->line);
	putchar('\n');
}

int main(int count, char **words)
{
	struct skid_header header = { 0 };
	struct skid_binaries *binaries;
	struct skid_symbolizer *symbolizer;
	if (count != 2 || skid_binaries_new(&(struct skid_binaries_options){ .symfs = "" }, &binaries) ||
	    skid_symbolizer_new(&header, binaries, &(struct skid_symbolizer_options){ 0 }, &symbolizer))
		return 2;
	struct skid_binary *binary = skid_binaries_intern(binaries, &(struct skid_binary_identity){ .path = words[1] });
	bool found = binary && skid_binary_elf(binary);
	for (char line[64]; found && fgets(line, sizeof(line), stdin);)
		print_address(symbolizer, binary, strtoull(line, NULL, 16));
	skid_symbolizer_free(symbolizer);
	skid_binaries_free(binaries);
	return !found;
}
