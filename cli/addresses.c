#include "cli/addresses.h"

#include "base/text.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

// Enough to make a round trip cheap, and few enough for a batch's tables to stay in the cache.
#define BATCH_SIZE 65536
#define READ_SIZE (64 * KIB)
#define LINE_LIMIT (4 * KIB)
#define QUOTED_LIMIT 64

void address_batch_clear(struct address_batch *batch)
{
    batch->addresses.count = batch->bad_texts.count = 0;
    arena_deinit(&batch->arena);
}

void address_batch_deinit(struct address_batch *batch)
{
    VECTOR_FREE(&batch->addresses);
    VECTOR_FREE(&batch->bad_texts);
    arena_deinit(&batch->arena);
}

void address_batch_add(struct address_batch *batch, struct bytes text)
{
    text = text_trim(text);
    if (text.size == 0)
        return;
    uint64_t address;
    const char *bad_text = NULL;
    if (UNLIKELY(!text_parse_hex(text, &address))) {
        SCOPED(buffer_deinit) struct buffer clean = {0};
        text_add_clean(&clean, (struct bytes){text.data, MIN(text.size, QUOTED_LIMIT)});
        bad_text = arena_text(&batch->arena, buffer_bytes(&clean));
        address = 0;
    }
    VECTOR_PUSH(&batch->addresses, address);
    VECTOR_PUSH(&batch->bad_texts, bad_text);
}

void address_reader_deinit(struct address_reader *reader)
{
    buffer_deinit(&reader->unread);
}

static enum status take_line(struct address_reader *reader, struct bytes line, struct error *err,
                             struct address_batch *batch)
{
    if (UNLIKELY(!reader->has_begun)) {
        reader->has_begun = true;
        TRY(text_skip_byte_order_mark(&line, err));
    }
    if (!reader->in_long_line)
        address_batch_add(batch, line);
    return STATUS_OK;
}

static enum status take_lines(struct address_reader *reader, struct error *err,
                              struct address_batch *batch)
{
    const uint8_t *start = reader->unread.data, *end = start + reader->unread.size;
    for (const uint8_t *at = start; at < end; at++) {
        if (*at != '\n' && *at != '\r')
            continue;
        TRY(take_line(reader, (struct bytes){start, (size_t)(at - start)}, err, batch));
        reader->in_long_line = false;
        start = at + 1;
    }
    struct bytes rest = {start, (size_t)(end - start)};
    if (reader->has_ended || rest.size > LINE_LIMIT) {
        TRY(take_line(reader, rest, err, batch));
        reader->in_long_line = true;
        rest.size = 0;
    }
    memmove(reader->unread.data, rest.data, rest.size);
    reader->unread.size = rest.size;
    return STATUS_OK;
}

enum status address_reader_next(struct address_reader *reader, struct error *err,
                                struct address_batch *batch)
{
    reader->had_to_wait = false;
    while (!reader->has_ended && batch->addresses.count < BATCH_SIZE) {
        struct pollfd input = {.fd = reader->fd, .events = POLLIN};
        if (poll(&input, 1, 0) == 0) {
            if (batch->addresses.count > 0)
                break;
            reader->had_to_wait = true;
            poll(&input, 1, -1);
        }
        ssize_t got = read(reader->fd, buffer_reserve(&reader->unread, READ_SIZE), READ_SIZE);
        if (got < 0 && errno != EINTR && errno != EAGAIN)
            return FAIL(err, STATUS_SYSTEM, "cannot read the addresses: %m");
        reader->has_ended = got == 0;
        reader->unread.size += (size_t)MAX(got, 0);
        TRY(take_lines(reader, err, batch));
    }
    return STATUS_OK;
}
