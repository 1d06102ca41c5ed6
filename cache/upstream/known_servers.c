#include "cache/upstream/known_servers.h"

#include "base/text.h"

#include <ctype.h>

#define WORD_LIMIT 80 // Longer text is near nothing in the tables.
#define PATH_SLIP_LIMIT 3
#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define BLANKS " \t\r\n\"'"

static const struct known_server {
    const char *owner, *host, *path;
} servers[] = {
    {"Microsoft", "msdl.microsoft.com", "/download/symbols"},
    {"Mozilla", "symbols.mozilla.org", ""},
    {"Mozilla", "symbols.mozilla.org", "/try"},
    {"Chromium", "chromium-browser-symsrv.commondatastorage.googleapis.com", ""},
    {"Chromium", "chromium-browser-symsrv.storage.googleapis.com", ""},
    {"Electron", "symbols.electronjs.org", ""},
    {"Unity", "symbolserver.unity3d.com", ""},
    {"NVIDIA", "driver-symbols.nvidia.com", ""},
    {"AMD", "download.amd.com", "/dir/bin"},
    {"Intel", "software.intel.com", "/sites/downloads/symbols"},
    {"NuGet", "symbols.nuget.org", "/download/symbols"},
    {"elfutils", "debuginfod.elfutils.org", ""},
    {"Debian", "debuginfod.debian.net", ""},
    {"Ubuntu", "debuginfod.ubuntu.com", ""},
    {"Fedora", "debuginfod.fedoraproject.org", ""},
    {"CentOS", "debuginfod.centos.org", ""},
    {"openSUSE", "debuginfod.opensuse.org", ""},
    {"Arch Linux", "debuginfod.archlinux.org", ""},
};

/** Something that may have been meant as a URL, in lower case. */
struct address {
    struct bytes scheme; // All that stands before the host, without credentials.
    struct bytes host, path;
};

// The insertions, deletions, changes and swaps of neighbours that turn `text` into `word`.
static size_t distance(struct bytes text, struct bytes word)
{
    if (text.size > WORD_LIMIT || word.size > WORD_LIMIT)
        return SIZE_MAX;
    uint8_t cost[WORD_LIMIT + 1][WORD_LIMIT + 1];
    for (size_t i = 0; i <= text.size; i++) {
        for (size_t j = 0; j <= word.size; j++) {
            int least = (int)(i + j);
            if (i > 0 && j > 0)
                least = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                            cost[i - 1][j - 1] + (text.data[i - 1] != word.data[j - 1]));
            if (i > 1 && j > 1 && text.data[i - 1] == word.data[j - 2] &&
                text.data[i - 2] == word.data[j - 1])
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[text.size][word.size];
}

static struct bytes span(const char *start, size_t size)
{
    return (struct bytes){(const uint8_t *)start, size};
}

// Passes over "https://" and its manglings, such as "htps:/", "https//" and "srv:https:\\".
static char *skip_schemes(char *text)
{
    for (;;) {
        size_t size = strspn(text, LETTERS);
        bool has_colon = size != 1 && text[size] == ':' && !isdigit((uint8_t)text[size + 1]);
        if (!has_colon && (text[size] != '/' || distance(span(text, size), bytes_of("https")) > 2))
            return text + (strncmp(text, "//", 2) == 0 ? 2 : 0);
        text += size + strspn(text + size, ":/");
    }
}

// Changes `text`, which the address borrows.
static struct address read_address(char *text, bool *has_backslash)
{
    char *authority = strstr(text, "://");
    if (authority) {
        authority += 3;
        const char *at = memrchr(authority, '@', strcspn(authority, "/"));
        if (at)
            memmove(authority, at + 1, strlen(at + 1) + 1);
    }
    size_t size = strcspn(text, "?#");
    while (size > 0 && strchr("/\\", text[size - 1]))
        size--;
    text[size] = '\0';
    *has_backslash = strchr(text, '\\') != NULL;
    for (char *slash = text; (slash = strchr(slash, '\\'));)
        *slash = '/';
    const char *host = skip_schemes(text);
    struct address address = {span(text, (size_t)(host - text)), span(host, strcspn(host, "/")),
                              bytes_of(host + strcspn(host, "/"))};
    if (text_ends_with_any_case(address.host, ":443"))
        address.host.size -= strlen(":443");
    return address;
}

static struct bytes without_top_domain(struct bytes host)
{
    const uint8_t *dot = memrchr(host.data, '.', host.size);
    return (struct bytes){host.data, dot ? (size_t)(dot - host.data) : 0};
}

// Two slips can spell another company's name, so they count only if the path bears them out.
static bool is_mistyped_host(const struct address *address, const struct known_server *server)
{
    struct bytes host = bytes_of(server->host);
    bool has_its_path =
        *server->path && distance(address->path, bytes_of(server->path)) <= PATH_SLIP_LIMIT;
    if (!has_its_path && (*server->path || address->path.size > 0))
        return false;
    bool has_other_top = address->host.size == without_top_domain(host).size + strlen(".com") &&
                         bytes_equal(without_top_domain(address->host), without_top_domain(host));
    return has_other_top || distance(address->host, host) <= (has_its_path ? 2 : 1);
}

static const struct known_server *server_meant(const struct address *address)
{
    const struct known_server *meant = NULL;
    size_t least = SIZE_MAX;
    for (const struct known_server *server = servers; server < servers + ARRAY_COUNT(servers);
         server++) {
        if (!bytes_equal(address->host, bytes_of(server->host)) &&
            !is_mistyped_host(address, server))
            continue;
        // Of one host's paths the first is the usual one, so another must be all but spelled.
        size_t slips = distance(address->path, bytes_of(server->path));
        if (!meant || (slips < least && slips <= 1)) {
            meant = server;
            least = slips;
        }
    }
    return meant;
}

static const char *slip_in(const struct address *address, const struct known_server *server,
                           bool has_backslash)
{
    if (has_backslash)
        return "has backslashes";
    if (!bytes_equal(address->host, bytes_of(server->host)))
        return "has a mistyped host";
    if (!bytes_equal(address->path, bytes_of(server->path)))
        return "has a wrong path after the host";
    if (bytes_equal(address->scheme, bytes_of("http://")))
        return "uses http, which anyone on the way can read and change";
    return bytes_equal(address->scheme, bytes_of("https://")) ? NULL
                                                              : "does not start with https://";
}

static void check_url(struct symbol_path *path, char *text)
{
    bool has_backslash;
    struct address address = read_address(text, &has_backslash);
    const struct known_server *server = server_meant(&address);
    const char *slip = server ? slip_in(&address, server, has_backslash) : NULL;
    if (slip)
        symbol_path_warn(path, "the URL of the %s symbol server %s; did you mean https://%s%s ?",
                         server->owner, slip, server->host, server->path);
}

static void check_keyword(struct symbol_path *path, const char *element)
{
    static const char *const keywords[] = {"srv", "symsrv", "cache", "debuginfod"};
    struct bytes word = span(element, strspn(element, LETTERS));
    const char *after = element + word.size + strspn(element + word.size, " ");
    for (size_t i = 0; i < ARRAY_COUNT(keywords); i++) {
        struct bytes keyword = bytes_of(keywords[i]);
        const char *rest = bytes_start_with(word, keyword) ? element + keyword.size : "";
        rest += strspn(rest, " ");
        bool lacks_star = *rest == ':' || *rest == '=' || strncmp(rest, "http", 4) == 0;
        if (lacks_star || (*after == '*' && distance(word, keyword) == 1))
            symbol_path_warn(path, "a keyword in the symbol path is mistyped; did you mean %s* ?",
                             keywords[i]);
    }
}

void known_servers_check(struct symbol_path *path, const char *text)
{
    SCOPED(buffer_deinit) struct buffer lower = {0};
    text_add_lower(&lower, bytes_of(text));
    char *rest = (char *)buffer_text(&lower);
    for (char *element; (element = strsep(&rest, ";"));) {
        check_keyword(path, element + strspn(element, BLANKS));
        char *pieces;
        for (char *piece = strtok_r(element, "*" BLANKS, &pieces); piece;
             piece = strtok_r(NULL, "*" BLANKS, &pieces))
            check_url(path, piece);
    }
}

bool known_servers_have_host(const char *host)
{
    for (size_t i = 0; i < ARRAY_COUNT(servers); i++) {
        if (text_equal_any_case(bytes_of(host), servers[i].host))
            return true;
    }
    return false;
}
