#include "tests/unit/unit.h"
#include "wire/reply.h"
#include "wire/request.h"

static struct error err;
static const uint64_t addresses[] = {0x1000, UINT64_MAX};
static const struct wire_file file = {"/traces/a.zip", "game.pdb"};
static const struct wire_module modules[] = {
    {"game.pdb", "AB1", "game.exe", "CD", true, 9, &file, 1, addresses, 2},
    {0},
};
static const struct wire_request request = {
    .refresh = true,
    .wait_ms = UINT32_MAX,
    .asker = 77,
    .environment.items[ENVIRONMENT_SYMBOL_PATH] = "srv*a",
    .modules = modules,
    .module_count = 2,
};

// "inner", inlined into "outer", which has the alias "inner".
struct tables {
    struct wire_answer answer;
    struct wire_frame frames[2];
    uint32_t aliases[2], string_ends[2];
};

static const struct tables sound = {
    {2, 0x10, 1, QUALITY_LINES}, {{1, 0, 5, 0}, {2, 0, 6, 1}}, {2, 0}, {6, 12}};

static void encode_reply(const struct tables *tables, struct buffer *out)
{
    wire_reply_begin(out, (const char *[]){"careful"}, 1, 2);
    wire_reply_add(out, &(struct wire_symbols){.status = SYMBOLS_PENDING,
                                               .stage = STAGE_DOWNLOADING,
                                               .bytes_received = 3,
                                               .detail = "slow"});
    wire_reply_add(out, &(struct wire_symbols){.status = SYMBOLS_FOUND,
                                               .detail = "",
                                               .answers = &tables->answer,
                                               .answer_count = 1,
                                               .frames = tables->frames,
                                               .frame_count = 2,
                                               .aliases = tables->aliases,
                                               .alias_count = 2,
                                               .string_ends = tables->string_ends,
                                               .string_count = 2,
                                               .text = "outer\0inner",
                                               .text_size = 12});
}

// Decodes a copy of exactly `size` bytes, so that ASan sees any read past them.
static enum status decode_prefix(const struct buffer *body, size_t size, bool is_reply)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    AUTO_FREE uint8_t *copy = memory_resize(NULL, size, 1);
    struct bytes prefix = {memcpy(copy, body->data, size), size};
    return is_reply ? wire_reply_decode(prefix, &arena, &err, &(struct wire_reply){0})
                    : wire_request_decode(prefix, &arena, &err, &(struct wire_request){0});
}

static void assert_only_the_whole_decodes(struct buffer *body, bool is_reply)
{
    size_t whole = body->size;
    buffer_add_u8(body, 0);
    for (size_t size = 0; size <= body->size; size++)
        assert_int_equal(decode_prefix(body, size, is_reply),
                         size == whole ? STATUS_OK : STATUS_MALFORMED);
}

TEST(a_request_arrives_as_it_was_sent)
{
    SCOPED(buffer_deinit) struct buffer body = {0};
    SCOPED(arena_deinit) struct arena arena = {0};
    wire_request_encode(&request, &body);
    struct wire_request got;
    assert_int_equal(wire_request_decode(buffer_bytes(&body), &arena, &err, &got), STATUS_OK);
    assert_true(got.refresh && !got.offline && !got.is_announcement);
    assert_int_equal(got.wait_ms, WIRE_WAIT_LIMIT_MS);
    assert_int_equal(got.asker, 77);
    assert_string_equal(got.environment.items[ENVIRONMENT_SYMBOL_PATH], "srv*a");
    assert_int_equal(got.module_count, 2);
    assert_string_equal(got.modules[0].debug_id, "AB1");
    assert_string_equal(got.modules[0].files[0].member, "game.pdb");
    assert_int_equal(got.modules[0].address_count, 2);
    assert_memory_equal(got.modules[0].addresses, addresses, sizeof(addresses));
    assert_string_equal(got.modules[1].debug_file, "");
}

TEST(a_reply_arrives_as_it_was_sent)
{
    SCOPED(buffer_deinit) struct buffer body = {0};
    SCOPED(arena_deinit) struct arena arena = {0};
    encode_reply(&sound, &body);
    struct wire_reply got;
    assert_int_equal(wire_reply_decode(buffer_bytes(&body), &arena, &err, &got), STATUS_OK);
    assert_string_equal(got.warnings[0], "careful");
    assert_int_equal(got.modules[0].stage, STAGE_DOWNLOADING);
    assert_int_equal(got.modules[0].bytes_received, 3);
    assert_string_equal(got.modules[0].detail, "slow");
    assert_memory_equal(got.modules[1].frames, sound.frames, sizeof(sound.frames));
    assert_true(bytes_equal(wire_string(&got.modules[1], 2), bytes_of("inner")));
}

TEST(a_body_that_is_cut_or_too_long_is_malformed)
{
    SCOPED(buffer_deinit) struct buffer question = {0};
    SCOPED(buffer_deinit) struct buffer answer = {0};
    wire_request_encode(&request, &question);
    encode_reply(&sound, &answer);
    assert_only_the_whole_decodes(&question, false);
    assert_only_the_whole_decodes(&answer, true);
}

TEST(a_reply_whose_numbers_lead_nowhere_is_malformed)
{
    struct tables bad[] = {sound, sound, sound, sound, sound, sound, sound, sound};
    bad[0].answer.frame = 3;
    bad[1].answer.aliases = 3;
    bad[2].answer.quality = SYMBOL_QUALITY_COUNT;
    bad[3].frames[1].caller = 2;
    bad[4].frames[0].file = 3;
    bad[5].aliases[1] = 1;
    bad[6].string_ends[0] = 5;
    bad[7].string_ends[1] = 13;
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++) {
        SCOPED(buffer_deinit) struct buffer body = {0};
        encode_reply(&bad[i], &body);
        assert_int_equal(decode_prefix(&body, body.size, true), STATUS_MALFORMED);
    }
}

TEST(too_many_files_are_over_the_limit)
{
    static const struct wire_file files[WIRE_FILE_LIMIT + 1];
    struct wire_module module = {.files = files, .file_count = ARRAY_COUNT(files)};
    SCOPED(buffer_deinit) struct buffer body = {0};
    wire_request_encode(&(struct wire_request){.modules = &module, .module_count = 1}, &body);
    assert_int_equal(decode_prefix(&body, body.size, false), STATUS_OVER_LIMIT);
}

TEST(only_placed_addresses_need_a_daemon_of_version_2)
{
    static const struct {
        const char *code_id;
        size_t address_count;
        uint8_t version;
    } cases[] = {
        {"mapped-1000-2000", 2, 2}, {"kernel-_text", 2, 2}, {"kernel-_text", 0, 1}, {"CD", 2, 1}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct wire_module pair[] = {{0},
                                     {.code_id = cases[i].code_id,
                                      .addresses = addresses,
                                      .address_count = cases[i].address_count}};
        SCOPED(buffer_deinit) struct buffer body = {0};
        wire_request_encode(&(struct wire_request){.modules = pair, .module_count = 2}, &body);
        assert_int_equal(body.data[4], cases[i].version);
        assert_int_equal(decode_prefix(&body, body.size, false), STATUS_OK);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_arrives_as_it_was_sent),
        cmocka_unit_test(a_reply_arrives_as_it_was_sent),
        cmocka_unit_test(a_body_that_is_cut_or_too_long_is_malformed),
        cmocka_unit_test(a_reply_whose_numbers_lead_nowhere_is_malformed),
        cmocka_unit_test(too_many_files_are_over_the_limit),
        cmocka_unit_test(only_placed_addresses_need_a_daemon_of_version_2),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
