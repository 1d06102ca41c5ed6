#include "cache/upstream/transfer.h"

#include "base/text.h"

#include <inttypes.h>
#include <strings.h>

// Some servers answer only clients that look like symsrv.dll.
#define USER_AGENT "Microsoft-Symbol-Server/10.0.0.0 symd/" SYMD_VERSION
#define REDIRECT_LIMIT 10L

// Reading a short error page to its end keeps the connection for the next request.
#define ERROR_PAGE_LIMIT (64 * KIB)

#define GIVE_UP(transfer, outcome, ...)                                                            \
    ((transfer)->status = FAIL(&(transfer)->reason, outcome, __VA_ARGS__))

static long info_number(const struct transfer *transfer, CURLINFO what)
{
    long number = 0;
    curl_easy_getinfo(transfer->handle, what, &number);
    return number;
}

static bool open_file(struct transfer *transfer)
{
    if (transfer->file.path ||
        tempfile_open(transfer->scratch, &transfer->reason, &transfer->file) == STATUS_OK)
        return true;
    transfer->status = SYMBOLS_UNREACHABLE;
    return false;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature.
static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    if (info_number(transfer, CURLINFO_RESPONSE_CODE) != 200) {
        transfer->discarded += size;
        return transfer->discarded <= ERROR_PAGE_LIMIT ? size : CURL_WRITEFUNC_ERROR;
    }
    curl_off_t length = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    transfer->received += size;
    transfer->expected = MAX((uint64_t)MAX(length, 0), transfer->received);
    if (transfer->expected > transfer->limits->file_size) {
        GIVE_UP(transfer, SYMBOLS_OVER_LIMIT, "the file is over the limit of %" PRIu64 " bytes",
                transfer->limits->file_size);
        return CURL_WRITEFUNC_ERROR;
    }
    if (open_file(transfer) && file_write(transfer->file.fd, (struct bytes){(uint8_t *)data, size},
                                          &transfer->reason) == STATUS_OK)
        return size;
    error_prefix(&transfer->reason, "the download cannot be kept in the cache");
    transfer->status = SYMBOLS_UNREACHABLE;
    return CURL_WRITEFUNC_ERROR;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature.
static size_t on_header(char *data, size_t one, size_t size, void *context)
{
    (void)data, (void)one;
    struct transfer *transfer = context;
    if (!atomic_exchange(&transfer->answered, true))
        transfer->next_check = deadline_in(transfer->limits->low_speed_time);
    return size;
}

// Called before each request, so a redirect gets its own wait.
// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature.
static int on_connected(void *context, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    struct transfer *transfer = context;
    transfer->answered = false;
    transfer->next_check = deadline_in(transfer->limits->first_byte_time);
    return CURL_PREREQFUNC_OK;
}

static void set_url(struct transfer *transfer)
{
    const char *base = transfer->source->place;
    struct bytes path = {(const uint8_t *)base, strcspn(base, "?#")};
    const char *query = base + path.size;
    path.size -= text_ends_with_any_case(path, "/");
    char *name = curl_easy_escape(transfer->handle, transfer->module->name, 0);
    if (!name)
        memory_exhausted();
    AUTO_FREE char *url = memory_printf("%.*s/%s/%s/%s%s", (int)path.size, base, name,
                                        transfer->module->id.text, name, query);
    curl_free(name);
    curl_easy_setopt(transfer->handle, CURLOPT_URL, url);
}

// Empty text is set too, since it keeps libcurl from reading the daemon's own variables.
static void set_environment(struct transfer *transfer)
{
    const char *const *items = transfer->sources->environment.items;
    bool secure = strncasecmp(transfer->source->place, "https:", 6) == 0;
    curl_easy_setopt(transfer->handle, CURLOPT_PROXY,
                     items[secure ? ENVIRONMENT_HTTPS_PROXY : ENVIRONMENT_HTTP_PROXY]);
    curl_easy_setopt(transfer->handle, CURLOPT_NOPROXY, items[ENVIRONMENT_NO_PROXY]);
    if (*items[ENVIRONMENT_CA_FILE])
        curl_easy_setopt(transfer->handle, CURLOPT_CAINFO, items[ENVIRONMENT_CA_FILE]);
    if (*items[ENVIRONMENT_CA_FOLDER])
        curl_easy_setopt(transfer->handle, CURLOPT_CAPATH, items[ENVIRONMENT_CA_FOLDER]);
    curl_easy_setopt(transfer->handle, CURLOPT_REDIR_PROTOCOLS_STR,
                     secure ? "https" : "http,https");
}

void transfer_begin(struct transfer *transfer)
{
    const struct transfer_limits *limits = &transfer->sources->settings.transfer;
    CURL *handle = transfer->handle = curl_easy_init();
    if (!handle)
        memory_exhausted();
    transfer->limits = limits;
    transfer->status = SYMBOLS_PENDING;
    transfer->next_check = (struct deadline){INT64_MAX};
    transfer->started = true;
    set_url(transfer);
    set_environment(transfer);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(handle, CURLOPT_MAXREDIRS, REDIRECT_LIMIT);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, USER_AGENT);
    curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)(256 * KIB));
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS,
                     (long)MAX(limits->connect_time / MILLISECOND, 1));
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    // Without it, ending a transfer waits for a name look-up that is stuck.
    curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(handle, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
}

bool transfer_keeps_pace(struct transfer *transfer)
{
    const struct transfer_limits *limits = transfer->limits;
    if (!deadline_passed(transfer->next_check))
        return true;
    if (!transfer->answered) {
        GIVE_UP(transfer, SYMBOLS_UNREACHABLE, "no answer in %g s",
                duration_seconds(limits->first_byte_time));
        return false;
    }
    double seconds = duration_seconds(limits->low_speed_time);
    if ((double)(transfer->received - transfer->received_at_check) <
        (double)limits->low_speed * seconds) {
        GIVE_UP(transfer, SYMBOLS_UNREACHABLE,
                "the download ran below %" PRIu64 " bytes a second for %g s", limits->low_speed,
                seconds);
        return false;
    }
    transfer->received_at_check = transfer->received;
    transfer->next_check = deadline_in(limits->low_speed_time);
    return true;
}

static void judge_refusal(struct transfer *transfer, long code)
{
    if (code == 404)
        GIVE_UP(transfer, SYMBOLS_NOT_FOUND, SOURCE_NOT_FOUND);
    else if (code == 407)
        GIVE_UP(transfer, SYMBOLS_DENIED, "the proxy wants a login (HTTP 407)");
    else if (code == 401 || code == 403)
        GIVE_UP(transfer, SYMBOLS_DENIED, "access denied (HTTP %ld)", code);
    else
        GIVE_UP(transfer, SYMBOLS_UNREACHABLE, "the server answered HTTP %ld", code);
}

// libcurl's detailed messages are not used, since they can quote a proxy's password.
static const char *failure_text(CURLcode result)
{
    switch (result) {
    case CURLE_COULDNT_RESOLVE_HOST:
        return "the host name is not known";
    case CURLE_COULDNT_CONNECT:
        return "cannot connect";
    case CURLE_PARTIAL_FILE:
        return "the download broke off";
    case CURLE_PEER_FAILED_VERIFICATION:
        return "its certificate is not trusted; name a private CA in SSL_CERT_FILE";
    case CURLE_UNSUPPORTED_PROTOCOL:
        return "the reply is not HTTP, or redirects to a less safe protocol";
    default:
        return curl_easy_strerror(result);
    }
}

static void judge(struct transfer *transfer, CURLcode result)
{
    long code = info_number(transfer, CURLINFO_RESPONSE_CODE);
    if (info_number(transfer, CURLINFO_HTTP_CONNECTCODE) == 407)
        judge_refusal(transfer, 407);
    else if (code >= 400 || (code != 200 && (result == CURLE_OK || transfer->discarded > 0)))
        judge_refusal(transfer, code);
    else if (result == CURLE_OPERATION_TIMEDOUT)
        GIVE_UP(transfer, SYMBOLS_UNREACHABLE, "no connection in %g s",
                duration_seconds(transfer->limits->connect_time));
    else if (result != CURLE_OK)
        GIVE_UP(transfer, SYMBOLS_UNREACHABLE, "%s", failure_text(result));
    else if (open_file(transfer))
        transfer->status = SYMBOLS_FOUND;
}

void transfer_end(struct transfer *transfer, CURLcode result)
{
    if (transfer->status == SYMBOLS_PENDING)
        judge(transfer, result);
    // Thousands of files may wait for a worker, and need no descriptor meanwhile.
    file_close(&transfer->file.fd);
    curl_easy_cleanup(transfer->handle);
    transfer->handle = NULL;
}
