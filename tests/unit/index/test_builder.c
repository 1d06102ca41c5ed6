#include "base/file.h"
#include "index/builder.h"
#include "index/index.h"
#include "tests/unit/unit.h"

#include <stdio.h>

#define NO_POSITION ((struct index_position){0})
#define KERNEL_BASE 0xffffffff81000000

typedef void describer(struct index_unit *unit, size_t nth);

struct built {
    struct bytes bytes;
    struct index *index;
};

static void built_deinit(struct built *built)
{
    index_close(&built->index);
    file_unmap(&built->bytes);
}

#define BUILT SCOPED(built_deinit) struct built

static enum status call_describer(void *context, size_t nth,
                                  __attribute__((unused)) unsigned thread, struct index_unit *unit,
                                  __attribute__((unused)) struct error *err)
{
    (*(describer **)context)(unit, nth);
    return STATUS_OK;
}

static struct index_builder *start(describer *describe, size_t unit_count)
{
    struct index_builder *builder = index_builder_create();
    struct error err;
    assert_int_equal(index_builder_add_units(builder, unit_count, call_describer, &describe, &err),
                     STATUS_OK);
    return builder;
}

static struct built finish(struct index_builder *builder)
{
    struct built built = {0};
    struct error err;
    AUTO_CLOSE int fd = -1;
    assert_int_equal(file_open_scratch(&err, &fd), STATUS_OK);
    assert_int_equal(index_builder_write(builder, fd, &err), STATUS_OK);
    index_builder_destroy(&builder);
    assert_int_equal(file_map(fd, &err, &built.bytes), STATUS_OK);
    assert_int_equal(index_open(built.bytes, &err, &built.index), STATUS_OK);
    return built;
}

/** Writes "inner file:line < outer file:line +offset =alias", leaving out what is unknown. */
static void describe_hit(const struct index *index, struct index_hit hit, struct buffer *out)
{
    struct index_position position = {hit.file, hit.line};
    for (uint32_t number = hit.scope; number != 0;) {
        struct index_scope scope = index_scope(index, number);
        buffer_printf(out, "%s ", index_string(index, scope.name).data);
        if (position.line != 0)
            buffer_printf(out, "%s:%u ", index_string(index, position.file).data, position.line);
        position = (struct index_position){scope.call_file, scope.call_line};
        number = scope.caller;
        buffer_printf(out, number != 0 ? "< " : "+%x", hit.offset);
    }
    for (uint32_t nth = 0, name; (name = index_alias(index, hit.aliases, nth)); nth++)
        buffer_printf(out, " =%s", index_string(index, name).data);
}

static void expect(const struct built *built, uint64_t address, const char *expected)
{
    struct index_hit hit;
    index_lookup(built->index, &address, 1, &hit);
    SCOPED(buffer_deinit) struct buffer text = {0};
    describe_hit(built->index, hit, &text);
    assert_string_equal(buffer_text(&text), expected);
}

static uint32_t string(struct index_unit *unit, const char *text)
{
    return index_unit_add_string(unit, bytes_of(text));
}

static void begin(struct index_unit *unit, const char *name, uint64_t address, uint32_t size)
{
    index_unit_begin_function(unit, (struct index_function){.name = string(unit, name),
                                                            .entry = address,
                                                            .quality = QUALITY_FUNCTION});
    index_unit_add_piece(unit, address, size);
}

static void add_plain(struct index_unit *unit, const char *name, uint64_t address, uint32_t size)
{
    begin(unit, name, address, size);
    index_unit_end_function(unit);
}

static void describe_lines_by_level(struct index_unit *unit, __attribute__((unused)) size_t nth)
{
    uint32_t file = string(unit, "a.c");
    begin(unit, "outer", 0x1000, 0x40);
    index_unit_add_piece(unit, 0x500, 0x10);
    index_unit_add_range(unit, INDEX_OUTERMOST, 0x1020, 0x20, (struct index_position){file, 2});
    index_unit_add_range(unit, INDEX_OUTERMOST, 0x1000, 0x40, (struct index_position){file, 9});
    index_unit_add_range(unit, INDEX_OUTERMOST, 0x1000, 0x40, (struct index_position){file, 1});
    uint32_t call = index_unit_add_call(unit, INDEX_OUTERMOST, string(unit, "inner"), NO_POSITION);
    index_unit_add_range(unit, call, 0x1010, 4, (struct index_position){file, 50});
    index_unit_add_range(unit, call, 0x1030, 0x100, (struct index_position){file, 51});
    index_unit_end_function(unit);
}

TEST(a_call_takes_its_position_from_the_callers_line)
{
    BUILT built = finish(start(describe_lines_by_level, 1));
    expect(&built, 0xfff, "");
    expect(&built, 0x1000, "outer a.c:1 +0");
    expect(&built, 0x1013, "inner a.c:50 < outer a.c:1 +13");
    expect(&built, 0x1014, "outer a.c:1 +14");
    expect(&built, 0x103f, "inner a.c:51 < outer a.c:2 +3f");
    expect(&built, 0x1040, "");
    expect(&built, 0x504, "outer +4");
    assert_int_equal(index_quality(built.index), QUALITY_LINES);
}

static void describe_innermost_lines(struct index_unit *unit, __attribute__((unused)) size_t nth)
{
    add_plain(unit, "low", 0x10, 0x10);
    uint32_t file = string(unit, "a.c"), header = string(unit, "a.h");
    begin(unit, "outer", KERNEL_BASE, 0x40);
    uint32_t call = index_unit_add_call(unit, INDEX_OUTERMOST, string(unit, "inner"),
                                        (struct index_position){file, 7});
    index_unit_add_range(unit, call, KERNEL_BASE + 0x10, 0x10, NO_POSITION);
    index_unit_add_range(unit, INDEX_INNERMOST, KERNEL_BASE, 0x10,
                         (struct index_position){file, 6});
    index_unit_add_range(unit, INDEX_INNERMOST, KERNEL_BASE + 0x10, 0x10,
                         (struct index_position){header, 30});
    index_unit_end_function(unit);
}

TEST(one_table_can_give_the_innermost_line_at_any_address)
{
    BUILT built = finish(start(describe_innermost_lines, 1));
    expect(&built, 0x11, "low +1");
    expect(&built, KERNEL_BASE + 1, "outer a.c:6 +1");
    expect(&built, KERNEL_BASE + 0x11, "inner a.h:30 < outer a.c:7 +11");
    expect(&built, KERNEL_BASE + 0x21, "outer +21");
    expect(&built, 0, "");
    expect(&built, UINT64_MAX, "");
}

static void describe_overlaps(struct index_unit *unit, size_t nth)
{
    add_plain(unit, nth == 0 ? "zebra" : "apple", 0x100, 0x10);
    add_plain(unit, "mango", 0x100, 0x10);
    add_plain(unit, nth == 0 ? "whole" : "nested\n", 0x200 + 0x10 * nth, nth == 0 ? 0x40 : 0x10);
}

TEST(overlaps_have_one_answer)
{
    BUILT built = finish(start(describe_overlaps, 2));
    expect(&built, 0x101, "apple +1 =mango =zebra");
    expect(&built, 0x20f, "whole +f");
    expect(&built, 0x210, "nested\xef\xbf\xbd +0");
    expect(&built, 0x220, "whole +20");
}

TEST(symbols_fill_only_the_gaps)
{
    struct index_builder *builder = start(describe_overlaps, 1);
    const struct index_symbol symbols[] = {
        {0xf0, 0xf0, 0x1000, bytes_of("_before")}, {0x108, 0x108, 0x1000, bytes_of("_label")},
        {0x300, 0x300, 0x1000, bytes_of("_code")}, {0x310, 0x310, 0x1000, bytes_of("?data@@3HA")},
        {0x320, 0x300, 8, bytes_of("_code")},
    };
    index_builder_add_symbols(builder, symbols, ARRAY_COUNT(symbols), QUALITY_PUBLIC, DEMANGLE_X86);
    BUILT built = finish(builder);
    expect(&built, 0xff, "before +f");
    expect(&built, 0x108, "mango +8 =zebra");
    expect(&built, 0x110, "");
    expect(&built, 0x30f, "code +f");
    expect(&built, 0x310, "");
    expect(&built, 0x327, "code +27");
    expect(&built, 0x328, "");
}

TEST(moves_carry_lines_and_calls_along)
{
    struct index_builder *builder = start(describe_lines_by_level, 1);
    const struct index_move moves[] = {{0x1000, 0x5000, 0x12}, {0x1030, 0x6000, 0x20}};
    index_builder_set_moves(builder, moves, ARRAY_COUNT(moves));
    BUILT built = finish(builder);
    expect(&built, 0x1000, "");
    expect(&built, 0x5011, "inner a.c:50 < outer a.c:1 +11");
    expect(&built, 0x5012, "");
    expect(&built, 0x6001, "inner a.c:51 < outer a.c:2 +1001");
    expect(&built, 0x6010, "");
}

static void describe_deep_calls(struct index_unit *unit, __attribute__((unused)) size_t nth)
{
    begin(unit, "outer", 0, 1);
    uint32_t name = string(unit, "again"), call = INDEX_OUTERMOST;
    for (size_t i = 0; i < 2 * INDEX_MAX_INLINE_DEPTH; i++) {
        call = index_unit_add_call(unit, call, name, NO_POSITION);
        index_unit_add_range(unit, call, 0, 1, NO_POSITION);
    }
    index_unit_end_function(unit);
}

TEST(inlining_has_a_limit)
{
    BUILT built = finish(start(describe_deep_calls, 1));
    struct index_hit hit;
    index_lookup(built.index, &(uint64_t){0}, 1, &hit);
    size_t frames = 0;
    for (uint32_t scope = hit.scope; scope != 0; scope = index_scope(built.index, scope).caller)
        frames++;
    assert_int_equal(frames, INDEX_MAX_INLINE_DEPTH + 1);
}

#define MANY_UNITS 100
#define FUNCTIONS_PER_UNIT 50
#define MANY_ADDRESSES (MANY_UNITS * FUNCTIONS_PER_UNIT * 0x20)

/** The units' functions interleave. Each has 0x18 bytes, and a line for every fourth address. */
static void describe_many(struct index_unit *unit, size_t nth)
{
    uint32_t file = string(unit, "shared.h");
    for (size_t i = 0; i < FUNCTIONS_PER_UNIT; i++) {
        uint32_t address = (uint32_t)(i * MANY_UNITS + nth) * 0x20;
        char name[16];
        snprintf(name, sizeof(name), "f%x", address);
        begin(unit, name, address, 0x18);
        for (uint32_t at = address; at < address + 0x18; at += 4)
            index_unit_add_range(unit, INDEX_OUTERMOST, at, 4,
                                 (struct index_position){file, at + 1});
        index_unit_end_function(unit);
    }
}

TEST(a_batch_in_any_order_is_answered)
{
    BUILT built = finish(start(describe_many, MANY_UNITS));
    AUTO_FREE uint64_t *addresses = NEW_ARRAY(uint64_t, MANY_ADDRESSES);
    AUTO_FREE struct index_hit *hits = NEW_ARRAY(struct index_hit, MANY_ADDRESSES);
    for (size_t i = 0; i < MANY_ADDRESSES; i++)
        addresses[i] = i * 7919 % MANY_ADDRESSES;
    index_lookup(built.index, addresses, MANY_ADDRESSES - 1, hits);
    for (size_t i = 0; i < MANY_ADDRESSES - 1; i++) {
        bool is_code = addresses[i] % 0x20 < 0x18;
        assert_int_equal(hits[i].line, is_code ? addresses[i] / 4 * 4 + 1 : 0);
        assert_int_equal(hits[i].offset, is_code ? addresses[i] % 0x20 : 0);
        assert_int_equal(hits[i].file, is_code ? hits[0].file : 0);
    }
}

TEST(the_bytes_do_not_depend_on_the_threads)
{
    setenv("SYMD_THREADS", "1", 1);
    BUILT alone = finish(start(describe_many, MANY_UNITS));
    setenv("SYMD_THREADS", "7", 1);
    BUILT together = finish(start(describe_many, MANY_UNITS));
    unsetenv("SYMD_THREADS");
    assert_true(bytes_equal(alone.bytes, together.bytes));
}

TEST(an_empty_index_names_nothing)
{
    BUILT built = finish(index_builder_create());
    expect(&built, 0, "");
    assert_int_equal(index_quality(built.index), QUALITY_NONE);
}

TEST(a_cut_index_is_refused)
{
    BUILT built = finish(start(describe_overlaps, 2));
    struct error err;
    struct index *index;
    for (size_t size = 0; size < built.bytes.size; size++)
        assert_int_equal(index_open((struct bytes){built.bytes.data, size}, &err, &index),
                         STATUS_MALFORMED);
}

static void describe_both(struct index_unit *unit, size_t nth)
{
    describe_overlaps(unit, nth);
    describe_lines_by_level(unit, nth);
}

TEST(a_damaged_index_gives_only_its_own_text)
{
    BUILT built = finish(start(describe_both, 2));
    size_t size = built.bytes.size;
    AUTO_FREE uint8_t *copy = memory_zeroed(size, 1);
    for (size_t at = 0; at < size; at++) {
        memcpy(copy, built.bytes.data, size);
        copy[at] ^= 0xff;
        struct error err;
        SCOPED(index_close) struct index *index = NULL;
        if (index_open((struct bytes){copy, size}, &err, &index) != STATUS_OK)
            continue;
        for (uint64_t address = 0; address < 0x1100; address += 0x10) {
            struct index_hit hit;
            index_lookup(index, &address, 1, &hit);
            SCOPED(buffer_deinit) struct buffer text = {0};
            describe_hit(index, hit, &text);
            assert_true(text.size < size && hit.quality < SYMBOL_QUALITY_COUNT);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_takes_its_position_from_the_callers_line),
        cmocka_unit_test(one_table_can_give_the_innermost_line_at_any_address),
        cmocka_unit_test(overlaps_have_one_answer),
        cmocka_unit_test(symbols_fill_only_the_gaps),
        cmocka_unit_test(moves_carry_lines_and_calls_along),
        cmocka_unit_test(inlining_has_a_limit),
        cmocka_unit_test(a_batch_in_any_order_is_answered),
        cmocka_unit_test(the_bytes_do_not_depend_on_the_threads),
        cmocka_unit_test(an_empty_index_names_nothing),
        cmocka_unit_test(a_cut_index_is_refused),
        cmocka_unit_test(a_damaged_index_gives_only_its_own_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
