#include "cache/upstream/logins.h"

#include "base/file.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#define TOKEN_SIZE_LIMIT (16 * KIB)

struct url_parts {
    const char *scheme, *host; // In lower case.
    const char *scope;         // scheme://host:port/path/
    bool has_secret;
};

static const char *part_of(CURLU *url, CURLUPart part, struct arena *arena)
{
    char *text = NULL;
    curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
    SCOPED(buffer_deinit) struct buffer copy = {0};
    if (text && part == CURLUPART_HOST)
        text_add_lower(&copy, bytes_of(text));
    else if (text)
        buffer_add_text(&copy, text);
    curl_free(text);
    return arena_text(arena, bytes_of(buffer_text(&copy)));
}

static bool split_url(const char *text, unsigned flags, struct arena *arena,
                      struct url_parts *parts)
{
    CURLU *url = curl_url();
    bool is_valid = curl_url_set(url, CURLUPART_URL, text, flags) == CURLUE_OK;
    parts->scheme = part_of(url, CURLUPART_SCHEME, arena);
    parts->host = part_of(url, CURLUPART_HOST, arena);
    const char *path = part_of(url, CURLUPART_PATH, arena);
    parts->scope = arena_printf(arena, "%s://%s:%s%s%s", parts->scheme, parts->host,
                                part_of(url, CURLUPART_PORT, arena), path,
                                text_ends_with_any_case(bytes_of(path), "/") ? "" : "/");
    parts->has_secret = *part_of(url, CURLUPART_USER, arena) ||
                        *part_of(url, CURLUPART_PASSWORD, arena) ||
                        *part_of(url, CURLUPART_QUERY, arena);
    curl_url_cleanup(url);
    return is_valid && (strcmp(parts->scheme, "http") == 0 || strcmp(parts->scheme, "https") == 0);
}

enum status login_scope_parse(const char *url, struct arena *arena, struct error *err,
                              const char **scope)
{
    struct url_parts parts;
    if (strchr(url, '*') || !split_url(url, CURLU_ALLOW_SPACE | CURLU_URLENCODE, arena, &parts))
        return FAIL(err, STATUS_USAGE, "write it like [source https://symbols.example.com]");
    if (parts.has_secret)
        return FAIL(err, STATUS_USAGE, "give the URL of a [source] without a login or a query");
    *scope = parts.scope;
    return STATUS_OK;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

static enum status read_token(const struct rule *rule, struct arena *arena, struct error *err,
                              const char **token)
{
    SCOPED(buffer_deinit) struct buffer content = {0};
    TRY(file_read_text(rule->path, TOKEN_SIZE_LIMIT, err, &content));
    struct bytes text = text_trim(buffer_bytes(&content));
    if (text.size == 0)
        return FAIL(err, STATUS_MALFORMED, "%s is empty", rule->path);
    // A password may have spaces and any letters in it. A bearer token is sent as it is.
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < ' ' ||
            (!*rule->user && (text.data[i] > '~' || strchr(" \"", text.data[i]))))
            return FAIL(err, STATUS_MALFORMED, "%s must hold the token alone, on one line",
                        rule->path);
    }
    *token = arena_text(arena, text);
    return STATUS_OK;
}

static const struct rule *rule_for(const struct rule *rules, const char *scope)
{
    const struct rule *best = NULL;
    for (const struct rule *rule = rules; rule; rule = rule->next) {
        if (rule->kind == RULE_SERVER &&
            bytes_start_with(bytes_of(scope), bytes_of(rule->subject)) &&
            (!best || strlen(rule->subject) > strlen(best->subject)))
            best = rule;
    }
    return best;
}

void login_apply(struct sources *sources, struct source *server)
{
    struct symbol_path *path = &sources->path;
    struct url_parts url;
    if (!sources->settings.rules || !split_url(server->place, 0, &path->arena, &url))
        return;
    const struct rule *rule = rule_for(sources->settings.rules, url.scope);
    if (!rule)
        return;
    server->is_trusted = rule->is_trusted;
    struct error err;
    if (!*rule->path) {
        if (*rule->user)
            symbol_path_warn(path,
                             "%s has a user but no token_file, so it is asked without a login",
                             server->shown);
    } else if (read_token(rule, &path->arena, &err, &server->token) != STATUS_OK) {
        symbol_path_warn(path, "%s is asked without its token: %s", server->shown, err.message);
    } else {
        server->user = *rule->user ? rule->user : NULL;
        if (strcmp(url.scheme, "http") == 0 && !is_loopback(url.host))
            symbol_path_warn(path, "the token for %s is sent unencrypted; use https",
                             server->shown);
    }
}
