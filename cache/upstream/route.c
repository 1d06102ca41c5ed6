#include "cache/upstream/route.h"

#include "base/text.h"
#include "cache/upstream/known_servers.h"

#include <strings.h>
#include <sys/stat.h>

// A bundle of the public CAs is three times this size.
#define PRIVATE_CA_LIMIT (64 * KIB)

static const enum environment_item network_items[] = {
    ENVIRONMENT_HTTP_PROXY, ENVIRONMENT_HTTPS_PROXY, ENVIRONMENT_NO_PROXY,
    ENVIRONMENT_CA_FILE,    ENVIRONMENT_CA_FOLDER,
};

struct cache_key route_key(const struct sources *sources, const struct source *source)
{
    struct cache_key key = {0};
    cache_key_add_number(&key, source->kind);
    cache_key_add_text(&key, source->place);
    cache_key_add_text(&key, source->token ? source->token : "");
    cache_key_add_text(&key, source->user ? source->user : ":");
    for (size_t i = 0; i < ARRAY_COUNT(network_items); i++)
        cache_key_add_text(&key, sources->environment.items[network_items[i]]);
    return key;
}

char *route_url(const struct source *source, const char *path)
{
    struct bytes base = {(const uint8_t *)source->place, strcspn(source->place, "?#")};
    const char *query = source->place + base.size;
    while (text_ends_with_any_case(base, "/"))
        base.size--;
    return memory_printf("%.*s/%s%s", (int)base.size, source->place, path, query);
}

static bool is_secure(const char *url)
{
    return strncasecmp(url, "https:", 6) == 0;
}

bool route_may_follow(const char *from, const char *to)
{
    return is_secure(to) || (!is_secure(from) && strncasecmp(to, "http:", 5) == 0);
}

static void url_destroy(CURLU **url)
{
    curl_url_cleanup(*url);
}

// One that cannot be read has no parts.
static CURLU *url_create(const char *text)
{
    CURLU *url = curl_url();
    if (!url)
        memory_exhausted();
    curl_url_set(url, CURLUPART_URL, text, 0);
    return url;
}

static void part_free(char **part)
{
    curl_free(*part);
}

static char *part_of(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(url, which, &part, CURLU_DEFAULT_PORT | CURLU_URLDECODE);
    return part;
}

static bool share_part(CURLU *left, CURLU *right, CURLUPart which)
{
    SCOPED(part_free) char *ours = part_of(left, which);
    SCOPED(part_free) char *theirs = part_of(right, which);
    return ours && theirs && strcasecmp(ours, theirs) == 0;
}

static bool share_origin(CURLU *left, CURLU *right)
{
    return share_part(left, right, CURLUPART_SCHEME) && share_part(left, right, CURLUPART_HOST) &&
           share_part(left, right, CURLUPART_PORT);
}

static bool lies_under(CURLU *target, const struct source *server)
{
    SCOPED(url_destroy) CURLU *home = url_create(server->shown);
    SCOPED(part_free) char *root = part_of(home, CURLUPART_PATH);
    SCOPED(part_free) char *path = part_of(target, CURLUPART_PATH);
    if (!root || !path || !share_origin(home, target))
        return false;
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    return strncmp(path, root, length) == 0 && path[length] == '/';
}

bool route_is_public(const struct sources *sources, const char *url)
{
    SCOPED(url_destroy) CURLU *target = url_create(url);
    const struct source *nearest = NULL;
    VECTOR_FOR (source, &sources->list) {
        if (source_is_remote(source) && lies_under(target, source) &&
            (!nearest || strlen(source->shown) > strlen(nearest->shown)))
            nearest = source;
    }
    SCOPED(part_free) char *host = part_of(target, CURLUPART_HOST);
    return nearest ? !nearest->is_trusted : host && known_servers_have_host(host);
}

char *route_other_host(const struct source *source, const char *url)
{
    SCOPED(url_destroy) CURLU *home = url_create(source->place);
    SCOPED(url_destroy) CURLU *target = url_create(url);
    SCOPED(part_free) char *host = part_of(target, CURLUPART_HOST);
    SCOPED(part_free) char *port = part_of(target, CURLUPART_PORT);
    return host && port && !share_origin(home, target) ? memory_printf("%s:%s", host, port) : NULL;
}

static void set_login(CURL *handle, const char *user, const char *password)
{
    curl_easy_setopt(handle, CURLOPT_USERNAME, user);
    curl_easy_setopt(handle, CURLOPT_PASSWORD, password ? password : "");
}

static void set_credentials(const struct source *source, const char *url, CURL *handle)
{
    SCOPED(url_destroy) CURLU *home = url_create(source->place);
    SCOPED(url_destroy) CURLU *target = url_create(url);
    if (!share_origin(home, target))
        return;
    SCOPED(part_free) char *user = part_of(home, CURLUPART_USER);
    SCOPED(part_free) char *password = part_of(home, CURLUPART_PASSWORD);
    if (source->token && source->user) {
        set_login(handle, source->user, source->token);
    } else if (source->token) {
        curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, source->token);
    } else if (user || password) {
        set_login(handle, user ? user : "", password);
    }
}

static bool is_private_ca(const char *file)
{
    struct stat facts;
    return stat(file, &facts) == 0 && (uint64_t)facts.st_size < PRIVATE_CA_LIMIT;
}

void route_apply(const struct sources *sources, const struct source *source, const char *url,
                 CURL *handle)
{
    const char *const *items = sources->environment.items;
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
    // Empty text is set too, since it keeps libcurl from reading the daemon's own variables.
    curl_easy_setopt(handle, CURLOPT_PROXY,
                     items[is_secure(url) ? ENVIRONMENT_HTTPS_PROXY : ENVIRONMENT_HTTP_PROXY]);
    curl_easy_setopt(handle, CURLOPT_NOPROXY, items[ENVIRONMENT_NO_PROXY]);
    if (*items[ENVIRONMENT_CA_FILE]) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, items[ENVIRONMENT_CA_FILE]);
        curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, items[ENVIRONMENT_CA_FILE]);
    }
    // With a folder set, as it is by default, libcurl parses the CA file for each connection.
    const char *folder = *items[ENVIRONMENT_CA_FOLDER] ? items[ENVIRONMENT_CA_FOLDER] : NULL;
    // But a private CA takes the place of the system's file, and public servers need the folder.
    if (folder || !is_private_ca(items[ENVIRONMENT_CA_FILE])) {
        curl_easy_setopt(handle, CURLOPT_CAPATH, folder);
        curl_easy_setopt(handle, CURLOPT_PROXY_CAPATH, folder);
    }
    set_credentials(source, url, handle);
}
