#include "trace/folded.h"

#include "base/text.h"
#include "stacks/parser.h"
#include "trace/lines.h"

#include <inttypes.h>

static enum status read_lines(struct line_reader *reader, struct stack_parser *parser,
                              struct error *err)
{
    for (bool has_lines = true; has_lines;) {
        TRY(line_reader_fill(reader, err, &has_lines));
        for (struct bytes line; line_reader_take(reader, &line);) {
            TRY(text_skip_byte_order_mark(&line, err));
            TRY(stack_parser_add_line(parser, line, err));
        }
    }
    return STATUS_OK;
}

enum status folded_read(const struct trace_file *file, const struct trace_observer *observer,
                        struct error *err, struct stack_profile *profile, struct trace_facts *facts)
{
    SCOPED(line_reader_deinit) struct line_reader reader = {.file = file, .observer = observer};
    SCOPED(stack_parser_destroy) struct stack_parser *parser = stack_parser_create(profile);
    enum status status = read_lines(&reader, parser, err);
    if (status != STATUS_OK)
        error_prefix(err, "%s:%" PRIu64, file->name, MAX(reader.number, 1));
    else if ((status = stack_parser_finish(parser, err)) != STATUS_OK)
        error_prefix(err, "%s", file->name);
    facts->unclear_stacks += stack_parser_unclear_stacks(parser);
    return status;
}
