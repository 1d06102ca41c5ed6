#include "wire/json_reply.h"

#include "wire/json_answer.h"

#define PREFETCH_DISTANCE 8

void wire_json_reply_begin(struct wire_json_reply *reply, const struct wire_json_request *request,
                           struct buffer *out)
{
    struct json_writer *writer = json_writer_create(out);
    *reply = (struct wire_json_reply){.request = request, .out = out, .writer = writer};
    json_open_object(writer, NULL);
    json_open_array(writer, "warnings");
    VECTOR_FOR (warning, &request->warnings.texts)
        json_text(writer, NULL, *warning);
    json_close_array(writer);
    json_open_array(writer, "modules");
}

void wire_json_reply_deinit(struct wire_json_reply *reply)
{
    json_writer_destroy(&reply->writer);
}

static enum status check_size(const struct buffer *out, struct error *err)
{
    if (out->size <= WIRE_JSON_REPLY_LIMIT)
        return STATUS_OK;
    return FAIL(err, STATUS_OVER_LIMIT, "the reply would be over %zu GiB; ask for less at a time",
                WIRE_JSON_REPLY_LIMIT / GIB);
}

static void add_frames(struct buffer *out, const struct wire_symbols *symbols, uint32_t innermost)
{
    size_t depth = 0;
    for (uint32_t at = innermost; at != 0; at = symbols->frames[at - 1].caller)
        depth++;
    for (uint32_t at = innermost; at != 0; at = symbols->frames[at - 1].caller) {
        const struct wire_frame *frame = &symbols->frames[at - 1];
        wire_json_answer_frame(out, --depth, wire_string(symbols, frame->function),
                               wire_string(symbols, frame->file), frame->line);
    }
}

static const char *take_bad_text(struct wire_json_reply *reply)
{
    const struct wire_json_request *request = reply->request;
    size_t position = reply->address_count++;
    if (reply->bad_address_count == request->bad_addresses.count ||
        request->bad_addresses.items[reply->bad_address_count].position != position)
        return NULL;
    return request->bad_addresses.items[reply->bad_address_count++].text;
}

static void add_answer(struct wire_json_reply *reply, const struct wire_symbols *symbols,
                       uint64_t address, size_t nth)
{
    const char *bad_text = take_bad_text(reply);
    bool is_found = symbols->status == SYMBOLS_FOUND;
    struct wire_answer answer =
        is_found && !bad_text ? symbols->answers[nth] : (struct wire_answer){0};
    const char *quality = bad_text   ? "bad_address"
                          : is_found ? symbol_quality_name(answer.quality)
                                     : symbol_status_name(symbols->status);
    struct buffer *out = reply->out;
    json_add_separator(out);
    wire_json_answer_begin(out, &(struct wire_json_answer){address, bad_text, quality,
                                                           answer.frame != 0, answer.offset});
    add_frames(out, symbols, answer.frame);
    wire_json_answer_begin_aliases(out);
    for (uint32_t at = answer.aliases; at != 0 && symbols->aliases[at - 1] != 0; at++)
        wire_json_answer_alias(out, wire_string(symbols, symbols->aliases[at - 1]));
    wire_json_answer_end(out);
}

enum status wire_json_reply_add(struct wire_json_reply *reply, const struct wire_symbols *symbols,
                                struct error *err)
{
    const struct wire_module *module = &reply->request->modules.items[reply->module_count];
    const char *fault = reply->request->module_faults.items[reply->module_count++];
    struct json_writer *writer = reply->writer;
    json_open_object(writer, NULL);
    json_text(writer, "debug_file", module->debug_file);
    json_text(writer, "status", symbol_status_name(symbols->status));
    if (symbols->shortfall != SYMBOLS_FOUND)
        json_text(writer, "shortfall", symbol_status_name(symbols->shortfall));
    if (symbols->inferred_key)
        json_text(writer, "inferred", symbols->inferred_key);
    json_text(writer, "detail", fault ? fault : symbols->detail);
    if (!reply->request->is_fold) {
        json_open_array(writer, "answers");
        for (size_t i = 0; i < module->address_count; i++) {
            wire_symbols_read_ahead(symbols, i);
            add_answer(reply, symbols, module->addresses[i], i);
            TRY(check_size(reply->out, err));
        }
        json_close_array(writer);
    }
    json_close_object(writer);
    return STATUS_OK;
}

static enum status add_stacks(struct buffer *out, const struct wire_folded *folded,
                              struct error *err)
{
    size_t at = 0;
    VECTOR_FOR (stack, &folded->stacks) {
        json_add_separator(out);
        buffer_add_text(out, "{\"weight\":");
        buffer_add_decimal(out, stack->weight);
        buffer_add_text(out, ",\"frames\":[");
        for (size_t end = at + stack->depth; at < end; at++) {
            size_t soon = MIN(at + PREFETCH_DISTANCE, folded->frames.count - 1);
            __builtin_prefetch(folded->labels.items[folded->frames.items[soon]]);
            json_add_separator(out);
            json_add_quoted(out, bytes_of(folded->labels.items[folded->frames.items[at]]));
            TRY(check_size(out, err));
        }
        buffer_add_text(out, "]}");
    }
    return STATUS_OK;
}

enum status wire_json_reply_end(struct wire_json_reply *reply, const struct wire_folded *folded,
                                struct error *err)
{
    json_close_array(reply->writer);
    if (folded) {
        json_open_array(reply->writer, "stacks");
        TRY(add_stacks(reply->out, folded, err));
        json_close_array(reply->writer);
    }
    json_close_object(reply->writer);
    buffer_add_u8(reply->out, '\n');
    return STATUS_OK;
}

void wire_json_add_error(struct buffer *out, const char *message)
{
    SCOPED(json_writer_destroy) struct json_writer *writer = json_writer_create(out);
    json_open_object(writer, NULL);
    json_text(writer, "error", message);
    json_close_object(writer);
    buffer_add_u8(out, '\n');
}
