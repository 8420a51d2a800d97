/* The event grammar and metric expressions. Set SYSFS_PATH to reach a hardware PMU's terms. */
#include "count/expression.h"
#include "render/event.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SKID_AUTO(skid_arena) struct skid_arena arena = { 0 };
	const char *text = skid_arena_copy(&arena, size ? data : (const uint8_t *)"", size);
	SKID_AUTO(skid_host) struct skid_host host = { 0 };
	skid_host_init(&host);
	SKID_AUTO(skid_event_list) struct skid_event_list *list = NULL;
	SKID_AUTO(skid_error) struct skid_error *err = skid_event_list_new(&host, "", &list);
	if (err || !text)
		abort();
	err = skid_event_list_parse(list, text);
	if (err && (list->events.count || (err->text && err->text_offset + err->text_length > strlen(err->text))))
		abort();
	/* Members follow their leader. */
	for (size_t i = 0; i < list->events.count; i += skid_event_list_group_size(list, i)) {
		if (list->events.items[i]->leader != list->events.items[i])
			abort();
	}
	SKID_AUTO(skid_buf) struct skid_buf out = { 0 };
	skid_render_events(&out, list, false);

	struct skid_expression *expression;
	SKID_AUTO(skid_error) struct skid_error *malformed = skid_expression_parse(text, &arena, &expression);
	if (!malformed)
		skid_expression_value(expression, NULL, NULL);
	return 0;
}
