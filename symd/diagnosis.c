#include "symd/diagnosis.h"

#define SILENCE_ADVICE                                                                             \
    "check the network, VPN and proxy; until it is back, take it out of the path or use --offline"

// The first whose clue is in the reason applies.
static const struct {
    enum symbol_status status;
    const char *clue, *advice;
} remedies[] = {
    {SYMBOLS_DENIED, "file.ptr", "allow the place that it leads to in the config file"},
    {SYMBOLS_DENIED, "is private", "publish the file there, or trust the other server too"},
    {SYMBOLS_DENIED, "proxy", "put the login in the proxy's URL: http://USER:PASSWORD@HOST:PORT"},
    {SYMBOLS_DENIED, "403",
     "give it a token that may read symbols; if it needs none, make it answer 404 for a file that "
     "it lacks"},
    {SYMBOLS_DENIED, "",
     "give it a valid token in the config file; if it needs none, check its URL and whether the "
     "network wants a login"},
    {SYMBOLS_UNREACHABLE, "file.ptr",
     "check the place that it leads to, and the config file's roots"},
    {SYMBOLS_UNREACHABLE, "in the cache", "free some space on the cache's disk"},
    {SYMBOLS_UNREACHABLE, "it redirects to",
     "check that the firewall, proxy and CAs allow that host too"},
    {SYMBOLS_UNREACHABLE, "redirects", "check that the URL is the root of a symbol store"},
    {SYMBOLS_UNREACHABLE, "certificate",
     "check the host name, and set SSL_CERT_FILE to the certificate of the CA that signed it"},
    {SYMBOLS_UNREACHABLE, "proxy",
     "check the proxy's address, or list the host in no_proxy to go around it"},
    {SYMBOLS_UNREACHABLE, "host name", "check the spelling of the host, and the VPN or DNS"},
    {SYMBOLS_UNREACHABLE, "SSL", "check whether this port speaks http or https"},
    {SYMBOLS_UNREACHABLE, "HTTP 429", "it limits requests; wait, or ask for fewer at once"},
    {SYMBOLS_UNREACHABLE, "HTTP 5", "the fault is the server's; try later, or tell its owner"},
    {SYMBOLS_UNREACHABLE, "HTTP", "check that the URL is the root of a symbol store"},
    {SYMBOLS_UNREACHABLE, "cannot connect",
     "check the host and port, and that the server and any proxy are up"},
    {SYMBOLS_UNREACHABLE, "", SILENCE_ADVICE},
    {SYMBOLS_MISMATCHED, "", "put the file of this build there, then run with --refresh"},
    {SYMBOLS_OVER_LIMIT, "", "raise the limit in the config file, then run with --refresh"},
    {SYMBOLS_MALFORMED, "", "replace the file there, then run with --refresh"},
    {SYMBOLS_UNSUPPORTED, "", "replace the file there, then run with --refresh"},
};

static const char *advice_for(enum symbol_status status, const char *reason)
{
    for (size_t i = 0; i < ARRAY_COUNT(remedies); i++) {
        if (remedies[i].status == status && strstr(reason, remedies[i].clue))
            return remedies[i].advice;
    }
    return "";
}

// A search's detail names its places, which here stand beside it already.
static const char *reason_of(const struct response *response, struct arena *arena)
{
    const char *detail = response->outcome->detail, *shown = response->source->shown;
    const char *place = strstr(detail, shown);
    const char *rest = place ? place + strlen(shown) : "";
    if (place == detail && rest[0] == ':')
        return arena_text(arena, bytes_of(rest + strlen(": ")));
    if (!place || response->outcome->status != SYMBOLS_NOT_FOUND)
        return arena_text(arena, bytes_of(detail));
    if (strncmp(rest, " (", 2) == 0)
        return arena_printf(arena, "%.*s", (int)strlen(rest) - 3, rest + 2);
    return SOURCE_NOT_FOUND;
}

static struct wire_check check_of_outcome(const struct response *response, struct arena *arena)
{
    const struct search_outcome *outcome = response->outcome;
    struct wire_check check = WIRE_CHECK_NONE;
    check.text = reason_of(response, arena);
    check.status = symbol_status_name(outcome->status);
    check.advice = advice_for(outcome->status, check.text);
    check.health = *check.advice ? HEALTH_PROBLEM : HEALTH_OK;
    if (outcome->status == SYMBOLS_NOT_FOUND && strncmp(check.text, "not asked", 9) == 0) {
        check.health = HEALTH_UNCHECKED;
        check.status = "not_asked";
    } else if (outcome->visit_count > 0) {
        const struct visit *visit = &outcome->visits[0];
        int64_t left = visit->ask_again_at - wall_clock_now();
        check.is_remembered = visit->is_remembered;
        check.latency = visit->latency;
        check.ask_again_in = MAX(left, 0);
    }
    return check;
}

static struct wire_check check_of_silence(const struct response *response, struct arena *arena)
{
    struct wire_check check = WIRE_CHECK_NONE;
    check.health = HEALTH_PROBLEM;
    check.status = symbol_status_name(SYMBOLS_UNREACHABLE);
    check.text = arena_printf(arena, "no answer in %.1f s", duration_seconds(response->waited));
    check.advice = source_is_remote(response->source) ? SILENCE_ADVICE : "check the mount";
    return check;
}

struct wire_check diagnosis_of_probe(const struct response *response, struct arena *arena)
{
    if (!response->outcome)
        return check_of_silence(response, arena);
    enum symbol_status status = response->outcome->status;
    struct wire_check check = check_of_outcome(response, arena);
    if (status == SYMBOLS_NOT_FOUND && check.health == HEALTH_OK) {
        check.text = "it answers 404 for a made-up file, as it should";
    } else if (status != SYMBOLS_NOT_FOUND && status != SYMBOLS_DENIED &&
               status != SYMBOLS_UNREACHABLE) {
        check.health = HEALTH_PROBLEM;
        check.text = "it answers 200 even for a made-up file";
        check.advice = "check that the URL is the root of a symbol store, and that no login page "
                       "stands before it";
    }
    return check;
}

const char *diagnosis_quality_text(enum symbol_quality quality)
{
    static const char *const texts[SYMBOL_QUALITY_COUNT] = {
        [QUALITY_NONE] = "a file with no names", [QUALITY_EXPORT] = "exported names only",
        [QUALITY_PUBLIC] = "public names only",  [QUALITY_FUNCTION] = "functions without lines",
        [QUALITY_LINES] = "functions and lines",
    };
    return texts[quality];
}

struct wire_check diagnosis_of_module(const struct response *response, struct arena *arena)
{
    const struct search_outcome *outcome = response->outcome;
    const struct attempt_progress *progress = &response->progress;
    if (!outcome && progress->bytes_received == 0 && progress->stage != STAGE_INDEXING)
        return check_of_silence(response, arena);
    if (!outcome) {
        struct wire_check check = WIRE_CHECK_NONE;
        check.status = symbol_status_name(SYMBOLS_PENDING);
        check.text = arena_printf(arena, "it has a file; still %s", progress->text);
        return check;
    }
    struct wire_check check = check_of_outcome(response, arena);
    if (outcome->status == SYMBOLS_FOUND)
        check.text = arena_printf(arena, "found%s%s%s",
                                  outcome->shortfall == SYMBOLS_FOUND ? "" : ", the image only",
                                  *check.text ? "; " : "", check.text);
    else if (outcome->status == SYMBOLS_UNREACHABLE && !source_is_remote(response->source) &&
             !strstr(check.text, "file.ptr"))
        check.advice = "check the mount, and that you may read there";
    return check;
}
