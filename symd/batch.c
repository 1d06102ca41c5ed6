#include "symd/batch.h"

#include "base/text.h"
#include "symd/checkup.h"
#include "symd/folding.h"
#include "wire/json_reply.h"

typedef enum status adapter(const struct inquiry_desk *desk, struct bytes body, struct error *err,
                            struct buffer *out);

struct batch_endpoint {
    const char *path;
    adapter *binary, *json;
};

static enum status resolve_binary(const struct inquiry_desk *desk, struct bytes body,
                                  struct error *err, struct buffer *out)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct wire_request request;
    TRY(wire_request_decode(body, &arena, err, &request));
    SCOPED(inquiry_close) struct inquiry inquiry = {0};
    TRY(inquiry_open(desk, &request, err, &inquiry));
    wire_reply_begin(out, inquiry.warnings, inquiry.warning_count, inquiry.module_count);
    for (size_t i = 0; i < inquiry.module_count; i++) {
        SCOPED(answers_deinit) struct answers answers;
        inquiry_answer(&inquiry, i, &answers);
        wire_reply_add(out, &answers.symbols);
    }
    for (size_t i = 0; request.wants_trails && i < inquiry.module_count; i++) {
        struct wire_trail trail = inquiry_trail(&inquiry, i, &arena);
        wire_reply_add_trail(out, &trail);
    }
    return STATUS_OK;
}

static enum status resolve_json(const struct inquiry_desk *desk, struct bytes body,
                                struct error *err, struct buffer *out)
{
    SCOPED(wire_json_request_deinit) struct wire_json_request json = {0};
    TRY(wire_json_read_resolve(body, err, &json));
    SCOPED(inquiry_close) struct inquiry inquiry = {0};
    TRY(inquiry_open(desk, &json.fold.request, err, &inquiry));
    SCOPED(wire_json_reply_deinit) struct wire_json_reply reply;
    wire_json_reply_begin(&reply, &json, out);
    for (size_t i = 0; i < inquiry.module_count; i++) {
        SCOPED(answers_deinit) struct answers answers;
        inquiry_answer(&inquiry, i, &answers);
        TRY(wire_json_reply_add(&reply, &answers.symbols, err));
    }
    return wire_json_reply_end(&reply, NULL, err);
}

static enum status fold_binary(const struct inquiry_desk *desk, struct bytes body,
                               struct error *err, struct buffer *out)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct wire_fold fold;
    TRY(wire_fold_decode(body, &arena, err, &fold));
    SCOPED(wire_warnings_deinit) struct wire_warnings warnings = {0};
    SCOPED(folding_deinit) struct folding folding = {0};
    TRY(folding_run(&folding, desk, &fold, &warnings, err));
    wire_reply_begin(out, (const char *const *)warnings.texts.items, warnings.texts.count,
                     folding.modules.count);
    VECTOR_FOR (module, &folding.modules)
        wire_reply_add(out, &module->symbols);
    wire_folded_add(out, &folding.folded);
    return STATUS_OK;
}

static enum status fold_json(const struct inquiry_desk *desk, struct bytes body, struct error *err,
                             struct buffer *out)
{
    SCOPED(wire_json_request_deinit) struct wire_json_request json = {0};
    TRY(wire_json_read_fold(body, err, &json));
    SCOPED(folding_deinit) struct folding folding = {0};
    TRY(folding_run(&folding, desk, &json.fold, &json.warnings, err));
    SCOPED(wire_json_reply_deinit) struct wire_json_reply reply;
    wire_json_reply_begin(&reply, &json, out);
    VECTOR_FOR (module, &folding.modules)
        TRY(wire_json_reply_add(&reply, &module->symbols, err));
    return wire_json_reply_end(&reply, &folding.folded, err);
}

static enum status doctor_binary(const struct inquiry_desk *desk, struct bytes body,
                                 struct error *err, struct buffer *out)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct wire_request request;
    TRY(wire_request_decode(body, &arena, err, &request));
    struct wire_checkup checkup;
    TRY(checkup_run(desk, &request, &arena, err, &checkup));
    wire_checkup_encode(&checkup, out);
    return STATUS_OK;
}

static enum status doctor_json(const struct inquiry_desk *desk, struct bytes body,
                               struct error *err, struct buffer *out)
{
    SCOPED(wire_json_request_deinit) struct wire_json_request json = {0};
    TRY(wire_json_read_resolve(body, err, &json));
    struct wire_checkup checkup;
    TRY(checkup_run(desk, &json.fold.request, &json.arena, err, &checkup));
    SCOPED(json_writer_destroy) struct json_writer *writer = json_writer_create(out);
    json_open_object(writer, NULL);
    json_count(writer, "problems", wire_checkup_count_problems(&checkup));
    wire_checkup_add_json(writer, &checkup);
    json_close_object(writer);
    return STATUS_OK;
}

const struct batch_endpoint *batch_endpoint_at(const char *path)
{
    static const struct batch_endpoint endpoints[] = {
        {WIRE_RESOLVE_PATH, resolve_binary, resolve_json},
        {WIRE_FOLD_PATH, fold_binary, fold_json},
        {WIRE_DOCTOR_PATH, doctor_binary, doctor_json},
    };
    for (size_t i = 0; i < ARRAY_COUNT(endpoints); i++) {
        if (strcmp(path, endpoints[i].path) == 0)
            return &endpoints[i];
    }
    return NULL;
}

// `curl -d` calls every body a form. Binary ones start with "S", as no JSON can.
static bool is_json(const struct batch *batch)
{
    const char *header = batch->content_type ? batch->content_type : "";
    struct bytes type = text_trim((struct bytes){(const uint8_t *)header, strcspn(header, ";")});
    if (text_equal_any_case(type, WIRE_CONTENT_TYPE))
        return false;
    return text_equal_any_case(type, WIRE_JSON_CONTENT_TYPE) ||
           !bytes_start_with(batch->body, bytes_of("S"));
}

void batch_answer(const struct inquiry_desk *desk, const struct batch *batch,
                  struct batch_reply *reply)
{
    bool json = is_json(batch);
    adapter *answer = json ? batch->endpoint->json : batch->endpoint->binary;
    struct error err;
    reply->content_type = json ? WIRE_JSON_CONTENT_TYPE : WIRE_CONTENT_TYPE;
    reply->status = answer(desk, batch->body, &err, &reply->body);
    if (reply->status == STATUS_OK)
        return;
    buffer_deinit(&reply->body);
    if (json) {
        wire_json_add_error(&reply->body, err.message);
    } else {
        reply->content_type = BATCH_TEXT_TYPE;
        buffer_printf(&reply->body, "%s\n", err.message);
    }
}
