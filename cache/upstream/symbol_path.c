#include "cache/upstream/symbol_path.h"

#include "base/cursor.h"
#include "base/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdarg.h>
#include <stdio.h>

#define MICROSOFT_SERVER "https://msdl.microsoft.com/download/symbols"
#define WINDOWS_CHAIN_LIMIT 10
#define LOCATION_LIMIT 256
#define WARNING_LIMIT 32

struct parser {
    struct symbol_path *path;
    const uint8_t *end;
    const uint8_t *secret_end; // What starts before this may be part of a password.
};

void symbol_path_deinit(struct symbol_path *path)
{
    arena_deinit(&path->arena);
    VECTOR_FREE(&path->elements);
    VECTOR_FREE(&path->locations);
    VECTOR_FREE(&path->warnings);
}

void symbol_path_warn(struct symbol_path *path, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    VECTOR_FOR (earlier, &path->warnings) {
        if (strcmp(*earlier, message) == 0)
            return;
    }
    if (path->warnings.count < WARNING_LIMIT)
        VECTOR_PUSH(&path->warnings, arena_text(&path->arena, bytes_of(message)));
}

// Takes the text up to the next separator. `overrun` is set once the last piece has been taken.
static struct bytes next_piece(struct cursor *rest, char separator)
{
    const uint8_t *stop = memchr(rest->pos, separator, cursor_left(rest));
    struct bytes piece = stop ? cursor_bytes(rest, (size_t)(stop - rest->pos)) : cursor_rest(rest);
    cursor_skip(rest, 1);
    return text_trim(piece);
}

static bool contains(struct bytes text, char character)
{
    return memchr(text.data, character, text.size) != NULL;
}

static struct bytes unquote(struct parser *parser, struct bytes text)
{
    if (text.size < 2 || text.data[0] != '"' || text.data[text.size - 1] != '"')
        return text;
    struct bytes inside = {text.data + 1, text.size - 2};
    if (contains(inside, '"'))
        return text;
    symbol_path_warn(parser->path, "the quotes in the symbol path are not needed and were dropped");
    return text_trim(inside);
}

static struct bytes without_final_slashes(struct bytes text)
{
    while (text.size > 1 && (text.data[text.size - 1] == '/' || text.data[text.size - 1] == '\\'))
        text.size--;
    return text;
}

// The letters before a colon: one for a drive, more for a URL.
static size_t scheme_length(struct bytes text)
{
    size_t length = 0;
    while (length < text.size && isalpha(text.data[length]))
        length++;
    return length < text.size && text.data[length] == ':' ? length : 0;
}

static bool has_variable(struct bytes text)
{
    const uint8_t *first = memchr(text.data, '%', text.size);
    return first && first != memrchr(text.data, '%', text.size);
}

static const char *url_text(struct symbol_path *path, CURLU *url)
{
    char *text = NULL;
    if (curl_url_get(url, CURLUPART_URL, &text, 0) != CURLUE_OK)
        memory_exhausted();
    const char *copy = arena_text(&path->arena, without_final_slashes(bytes_of(text)));
    curl_free(text);
    return copy;
}

static bool read_url(struct symbol_path *path, struct bytes text, struct location *location)
{
    struct bytes scheme = {text.data, scheme_length(text)};
    if (!text_equal_any_case(scheme, "http") && !text_equal_any_case(scheme, "https"))
        return false;
    CURLU *url = curl_url();
    bool valid = curl_url_set(url, CURLUPART_URL, arena_text(&path->arena, text),
                              CURLU_ALLOW_SPACE | CURLU_URLENCODE) == CURLUE_OK;
    if (valid) {
        *location = (struct location){.type = LOCATION_URL, .text = url_text(path, url)};
        // A token may stand as the user's name or in the query, too.
        curl_url_set(url, CURLUPART_USER, NULL, 0);
        curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
        curl_url_set(url, CURLUPART_QUERY, NULL, 0);
        location->shown = url_text(path, url);
    }
    curl_url_cleanup(url);
    return valid;
}

// A password with a separator in it breaks its URL into pieces, none of which may be shown.
static void skip_bad_url(struct parser *parser, struct bytes text)
{
    symbol_path_warn(parser->path,
                     "skipped a URL in the symbol path that is not a valid http or https one; in a "
                     "password, write ; * / @ # ? as %%3B %%2A %%2F %%40 %%23 %%3F");
    const uint8_t *after = text.data + text.size;
    const uint8_t *next_url = memmem(after, (size_t)(parser->end - after), "://", 3);
    const uint8_t *at = memrchr(after, '@', (size_t)((next_url ? next_url : parser->end) - after));
    if (at)
        parser->secret_end = at + 1;
}

// The first piece of http://ann:12;34@host is a valid URL too, with the password as its port.
// This reads on past `url`, into the rest of the path.
static bool ends_in_password(struct bytes url)
{
    const uint8_t *host = memmem(url.data, url.size, "://", 3);
    if (!host)
        return false;
    const char *at = (const char *)host + 3;
    at += strcspn(at, "@/\\");
    return *at == '@' && at >= (const char *)url.data + url.size;
}

// So is http://ann:12/34@host, where the rest of the password would be shown as the path.
static bool has_split_password(struct bytes url)
{
    const uint8_t *end = url.data + url.size, *start = memmem(url.data, url.size, "://", 3);
    if (!start)
        return false;
    const uint8_t *stop = start += 3;
    while (stop < end && !strchr("/?#", *stop))
        stop++;
    return contains((struct bytes){start, (size_t)(stop - start)}, ':') &&
           contains((struct bytes){stop, (size_t)(end - stop)}, '@');
}

static bool read_location(struct parser *parser, struct bytes text, struct location *location)
{
    struct symbol_path *path = parser->path;
    if (text.data < parser->secret_end)
        return false;
    text = without_final_slashes(unquote(parser, text));
    *location = (struct location){LOCATION_DEFAULT, "", ""};
    if (text.size == 0)
        return true;
    if (scheme_length(text) > 1 || memmem(text.data, text.size, "://", 3)) {
        bool valid =
            !ends_in_password(text) && !has_split_password(text) && read_url(path, text, location);
        if (!valid)
            skip_bad_url(parser, text);
        return valid;
    }
    const char *copy = arena_text(&path->arena, text);
    if (copy[0] != '/' && has_variable(text)) {
        symbol_path_warn(path, "%s in the symbol path has a Windows variable, so it is not used",
                         copy);
        return true;
    }
    enum location_type type = scheme_length(text) == 1 ? LOCATION_DRIVE
                              : copy[0] == '\\'        ? LOCATION_SHARE
                                                       : LOCATION_FOLDER;
    *location = (struct location){type, copy, copy};
    return true;
}

static void check_chain(struct symbol_path *path, struct element chain)
{
    const struct location *stores = path->locations.items + chain.first;
    size_t urls = 0;
    for (size_t i = 0; i < chain.count; i++)
        urls += stores[i].type == LOCATION_URL;
    if (urls > 1)
        symbol_path_warn(path, "a srv* chain has several URLs; symd asks each in turn, but Windows "
                               "tools allow only one");
    if (urls > 0 && stores[chain.count - 1].type != LOCATION_URL)
        symbol_path_warn(path, "a srv* chain has a folder after its URL, which is only read; to "
                               "keep downloads there, write srv*FOLDER*URL");
    if (chain.count > WINDOWS_CHAIN_LIMIT)
        symbol_path_warn(path, "a srv* chain has more than the %d stores that Windows tools allow",
                         WINDOWS_CHAIN_LIMIT);
}

static void add_element(struct parser *parser, enum element_kind kind, struct bytes text)
{
    struct symbol_path *path = parser->path;
    struct element element = {kind, path->locations.count, 0};
    for (struct cursor rest = cursor_over(text); !rest.overrun;) {
        if (path->locations.count >= LOCATION_LIMIT) {
            symbol_path_warn(path, "only the first %d places of the symbol path are used",
                             LOCATION_LIMIT);
            break;
        }
        struct location location;
        if (!read_location(parser, next_piece(&rest, '*'), &location))
            continue;
        bool is_url = location.type == LOCATION_URL;
        if (is_url && element.kind != ELEMENT_DEBUGINFOD)
            element.kind = ELEMENT_CHAIN;
        if (is_url && element.kind == ELEMENT_CHAIN && path->locations.count == element.first)
            VECTOR_PUSH(&path->locations, (struct location){LOCATION_DEFAULT, "", ""});
        VECTOR_PUSH(&path->locations, location);
    }
    element.count = path->locations.count - element.first;
    if (element.count == 0)
        return;
    if (element.kind == ELEMENT_CHAIN)
        check_chain(path, element);
    VECTOR_PUSH(&path->elements, element);
}

static void add_chain(struct parser *parser, struct bytes stores)
{
    if (text_trim(stores).size > 0) {
        add_element(parser, ELEMENT_CHAIN, stores);
        return;
    }
    // The debuggers' shorthand for Microsoft's server.
    struct parser shorthand = {.path = parser->path};
    add_element(&shorthand, ELEMENT_CACHE, bytes_of(""));
    add_element(&shorthand, ELEMENT_CHAIN, bytes_of(MICROSOFT_SERVER));
}

static void parse_element(struct parser *parser, struct bytes text)
{
    struct cursor rest = cursor_over(text);
    struct bytes keyword = next_piece(&rest, '*');
    if (rest.overrun) {
        add_element(parser, ELEMENT_FOLDER, text);
    } else if (text.data < parser->secret_end) {
        add_element(parser, ELEMENT_CHAIN, text); // The rest of a chain that a password broke.
    } else if (text_equal_any_case(keyword, "srv")) {
        add_chain(parser, cursor_rest(&rest));
    } else if (text_equal_any_case(keyword, "cache")) {
        add_element(parser, ELEMENT_CACHE, cursor_rest(&rest));
    } else if (text_equal_any_case(keyword, "debuginfod")) {
        add_element(parser, ELEMENT_DEBUGINFOD, cursor_rest(&rest));
    } else if (!text_equal_any_case(keyword, "symsrv")) {
        symbol_path_warn(parser->path, "a part of the symbol path has * but does not start with "
                                       "srv*; it is read as if it did");
        add_element(parser, ELEMENT_CHAIN, text);
    } else if (text_equal_any_case(text_base_name(next_piece(&rest, '*')), "symsrv.dll")) {
        add_element(parser, ELEMENT_CHAIN, cursor_rest(&rest));
    } else {
        symbol_path_warn(parser->path, "skipped a symsrv* part of the symbol path that needs a "
                                       "Windows plug-in other than symsrv.dll");
    }
}

void symbol_path_parse(struct symbol_path *path, const char *text)
{
    struct cursor rest = cursor_over(bytes_of(text));
    // As from $(cat FILE), where a Windows editor saved the file.
    if (bytes_start_with(bytes_of(text), bytes_of("\xef\xbb\xbf")))
        cursor_skip(&rest, 3);
    struct parser parser = {.path = path, .end = rest.end};
    rest = cursor_over(unquote(&parser, text_trim(cursor_rest(&rest))));
    while (!rest.overrun) {
        struct bytes element = unquote(&parser, next_piece(&rest, ';'));
        if (element.size > 0)
            parse_element(&parser, element);
    }
}

void symbol_path_parse_debuginfod(struct symbol_path *path, const char *text)
{
    static const char separators[] = " \t\r\n;,\"";
    struct parser parser = {.path = path, .end = (const uint8_t *)text + strlen(text)};
    while (*(text += strspn(text, separators))) {
        struct bytes word = {(const uint8_t *)text, strcspn(text, separators)};
        text += word.size;
        // Newer elfutils has words that set a policy for signatures.
        if (!bytes_start_with(word, bytes_of("ima:")))
            add_element(&parser, ELEMENT_DEBUGINFOD, word);
    }
}
