#include "cache/upstream/transfer.h"

#include "cache/upstream/route.h"

#include <inttypes.h>

// Some servers answer only clients that look like symsrv.dll.
#define USER_AGENT "Microsoft-Symbol-Server/10.0.0.0 symd/" SYMD_VERSION
// Not every tool that shares our stores reads MSFZ, so it is the second choice.
#define ACCEPT "Accept: */*, application/msfz0;q=0.5"
#define REDIRECT_LIMIT 10
#define HURRY_DIVISOR 4
#define LONGEST_RETRY_AFTER_SECONDS ((curl_off_t)24 * 60 * 60)

// Reading a short error page to its end keeps the connection for the next request.
#define ERROR_PAGE_LIMIT (64 * KIB)
#define ERROR_PAGE_TIME (250 * MILLISECOND)

#define GIVE_UP(transfer, outcome, kind, ...)                                                      \
    ((transfer)->fault = (kind),                                                                   \
     (transfer)->status = FAIL(&(transfer)->reason, outcome, __VA_ARGS__))

static const struct transfer_limits *limits_of(const struct transfer *transfer)
{
    return &transfer->sources->settings.transfer;
}

static int64_t patience(const struct transfer *transfer, int64_t usual)
{
    return transfer->is_hurried ? usual / HURRY_DIVISOR : usual;
}

static long info_number(const struct transfer *transfer, CURLINFO what)
{
    long number = 0;
    curl_easy_getinfo(transfer->handle, what, &number);
    return number;
}

static bool carries_file(long code)
{
    return code == 200 || code == 203 || code == 206;
}

static void refuse_range(struct transfer *transfer)
{
    body_clear(&transfer->body);
    GIVE_UP(transfer, SYMBOLS_UNREACHABLE, FAULT_BAD_REPLY,
            "the server did not send the rest of the file");
}

static void begin_body(struct transfer *transfer)
{
    transfer->has_body = true;
    if (info_number(transfer, CURLINFO_RESPONSE_CODE) != 206)
        body_begin(&transfer->body, transfer->handle);
    else if (!body_is_continued_by(&transfer->body, transfer->handle))
        refuse_range(transfer);
}

// Returns whether the reply is still wanted.
static bool take(struct transfer *transfer, struct bytes data)
{
    struct body *body = &transfer->body;
    uint64_t limit = transfer->scratch ? limits_of(transfer)->file_size : BODY_START_SIZE;
    if (!transfer->has_body)
        begin_body(transfer);
    if (transfer->status != SYMBOLS_PENDING)
        return false;
    transfer->received += data.size;
    if (body_add(body, transfer->scratch, data, &transfer->reason) != STATUS_OK) {
        error_prefix(&transfer->reason, "the download cannot be kept in the cache");
        transfer->status = SYMBOLS_UNREACHABLE;
        transfer->fault = FAULT_LASTING;
    } else if (body_is_web_page(body)) {
        body_clear(body);
        GIVE_UP(transfer, SYMBOLS_DENIED, FAULT_BAD_REPLY,
                "login failed: the server sent a web page in place of the file (HTTP %ld)",
                info_number(transfer, CURLINFO_RESPONSE_CODE));
    } else if (MAX(body->size, body->expected) > limit) {
        GIVE_UP(transfer, SYMBOLS_OVER_LIMIT, FAULT_NONE,
                "the file is over the limit of %" PRIu64 " bytes", limit);
    }
    transfer->is_delivering = transfer->status == SYMBOLS_PENDING;
    return transfer->is_delivering;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature.
static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    if (carries_file(info_number(transfer, CURLINFO_RESPONSE_CODE)))
        return take(transfer, (struct bytes){(uint8_t *)data, size}) ? size : CURL_WRITEFUNC_ERROR;
    transfer->discarded += size;
    return transfer->discarded <= ERROR_PAGE_LIMIT ? size : CURL_WRITEFUNC_ERROR;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature.
static size_t on_header(char *data, size_t one, size_t size, void *context)
{
    (void)data, (void)one;
    struct transfer *transfer = context;
    if (transfer->latency == 0)
        transfer->latency = monotonic_now() - transfer->started_at;
    if (!transfer->is_answered)
        transfer->next_check = deadline_in(limits_of(transfer)->low_speed_time);
    if (info_number(transfer, CURLINFO_RESPONSE_CODE) >= 400)
        transfer->next_check.at = MIN(transfer->next_check.at, deadline_in(ERROR_PAGE_TIME).at);
    transfer->is_answered = true;
    return size;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature.
static int on_connected(void *context, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    struct transfer *transfer = context;
    transfer->is_connected = true;
    transfer->next_check = deadline_in(patience(transfer, limits_of(transfer)->first_byte_time));
    return CURL_PREREQFUNC_OK;
}

static void add_header(struct transfer *transfer, const char *line)
{
    transfer->headers = curl_slist_append(transfer->headers, line);
    if (!transfer->headers)
        memory_exhausted();
}

static void set_headers(struct transfer *transfer)
{
    const struct body *body = &transfer->body;
    add_header(transfer, ACCEPT);
    if (body->validator && body->size > 0) {
        AUTO_FREE char *range = memory_printf("Range: bytes=%" PRIu64 "-", body->size);
        AUTO_FREE char *condition = memory_printf("If-Range: %s", body->validator);
        add_header(transfer, range);
        add_header(transfer, condition);
        add_header(transfer, "Accept-Encoding: identity");
    }
    curl_easy_setopt(transfer->handle, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(transfer->handle, CURLOPT_USERAGENT, USER_AGENT);
    curl_easy_setopt(transfer->handle, CURLOPT_ACCEPT_ENCODING, "");
}

// Takes `url` over. We follow redirects ourselves, since libcurl would keep the first one's proxy.
static void open_request(struct transfer *transfer, char *url)
{
    CURL *handle = transfer->handle = curl_easy_init();
    if (!handle)
        memory_exhausted();
    int64_t connect_time = patience(transfer, limits_of(transfer)->connect_time);
    transfer->url = url;
    transfer->is_connected = transfer->is_answered = transfer->has_body = false;
    transfer->received = transfer->received_at_check = transfer->discarded = 0;
    transfer->next_check = deadline_in(connect_time);
    route_apply(transfer->sources, transfer->source, url, handle);
    set_headers(transfer);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)(256 * KIB));
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)MAX(connect_time / MILLISECOND, 1));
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
    if (curl_multi_add_handle(transfer->multi, handle) != CURLM_OK)
        memory_exhausted();
}

static void close_request(struct transfer *transfer)
{
    curl_multi_remove_handle(transfer->multi, transfer->handle);
    curl_easy_cleanup(transfer->handle);
    curl_slist_free_all(transfer->headers);
    free(transfer->url);
    transfer->handle = NULL;
    transfer->headers = NULL;
    transfer->url = NULL;
    transfer->is_delivering = false;
}

void transfer_start(struct transfer *transfer, const char *path)
{
    transfer->status = SYMBOLS_PENDING;
    transfer->fault = FAULT_NONE;
    transfer->code = transfer->retry_after = transfer->latency = transfer->redirects = 0;
    transfer->started_at = monotonic_now();
    open_request(transfer, route_url(transfer->source, path));
}

// The message gives the usual time, which a hurried try has been preceded by.
static void time_out(struct transfer *transfer)
{
    const struct transfer_limits *limits = limits_of(transfer);
    if (transfer->is_answered)
        GIVE_UP(transfer, SYMBOLS_UNREACHABLE, FAULT_TIMEOUT,
                "the download ran below %" PRIu64 " bytes a second for %g s", limits->low_speed,
                duration_seconds(limits->low_speed_time));
    else if (transfer->is_connected)
        GIVE_UP(transfer, SYMBOLS_UNREACHABLE, FAULT_TIMEOUT, "no answer in %g s",
                duration_seconds(limits->first_byte_time));
    else
        GIVE_UP(transfer, SYMBOLS_UNREACHABLE, FAULT_TIMEOUT, "no connection in %g s",
                duration_seconds(limits->connect_time));
}

void transfer_check_pace(struct transfer *transfer)
{
    const struct transfer_limits *limits = limits_of(transfer);
    if (!transfer->handle || !deadline_passed(transfer->next_check))
        return;
    double least = (double)limits->low_speed * duration_seconds(limits->low_speed_time);
    if (transfer->is_answered &&
        (double)(transfer->received - transfer->received_at_check) >= MAX(least, 1)) {
        transfer->received_at_check = transfer->received;
        transfer->next_check = deadline_in(limits->low_speed_time);
    } else {
        transfer_on_done(transfer, CURLE_OPERATION_TIMEDOUT);
    }
}

static void judge_refusal(struct transfer *transfer, long code)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_RETRY_AFTER, &seconds);
    transfer->retry_after = MIN(MAX(seconds, 0), LONGEST_RETRY_AFTER_SECONDS) * SECOND;
    bool may_pass = code >= 500 || code == 408 || code == 429;
    if (code == 404)
        GIVE_UP(transfer, SYMBOLS_NOT_FOUND, FAULT_NONE, SOURCE_NOT_FOUND);
    else if (code == 407)
        GIVE_UP(transfer, SYMBOLS_DENIED, FAULT_LASTING, "the proxy wants a login (HTTP 407)");
    else if (code == 401 || code == 403)
        GIVE_UP(transfer, SYMBOLS_DENIED, FAULT_NONE, "access denied (HTTP %ld)", code);
    else if (code == 416)
        refuse_range(transfer);
    else
        GIVE_UP(transfer, SYMBOLS_UNREACHABLE, may_pass ? FAULT_BAD_REPLY : FAULT_NONE,
                "the server answered HTTP %ld", code);
}

// libcurl's detailed messages are not used, since they can quote a proxy's password.
static void judge_failure(struct transfer *transfer, CURLcode result)
{
    static const struct {
        CURLcode result;
        enum fault fault;
        const char *text;
    } known[] = {
        {CURLE_COULDNT_RESOLVE_HOST, FAULT_UNCONNECTED, "the host name is not known"},
        {CURLE_COULDNT_RESOLVE_PROXY, FAULT_UNCONNECTED, "the proxy's name is not known"},
        {CURLE_COULDNT_CONNECT, FAULT_UNCONNECTED, "cannot connect"},
        {CURLE_PARTIAL_FILE, FAULT_BAD_REPLY, "the download broke off"},
        {CURLE_RECV_ERROR, FAULT_BAD_REPLY, "the download broke off"},
        {CURLE_GOT_NOTHING, FAULT_BAD_REPLY, "the server hung up without an answer"},
        {CURLE_PEER_FAILED_VERIFICATION, FAULT_LASTING,
         "its certificate is not trusted; name a private CA in SSL_CERT_FILE"},
        {CURLE_SSL_CACERT_BADFILE, FAULT_LASTING, "the file of CA certificates cannot be read"},
        {CURLE_UNSUPPORTED_PROTOCOL, FAULT_LASTING, "the reply is not HTTP"},
        {CURLE_URL_MALFORMAT, FAULT_LASTING, "its URL is malformed"},
    };
    GIVE_UP(transfer, SYMBOLS_UNREACHABLE,
            transfer->is_connected ? FAULT_BAD_REPLY : FAULT_UNCONNECTED, "%s",
            curl_easy_strerror(result));
    for (size_t i = 0; i < ARRAY_COUNT(known); i++) {
        if (known[i].result == result)
            GIVE_UP(transfer, SYMBOLS_UNREACHABLE, known[i].fault, "%s", known[i].text);
    }
}

// The try stays pending if there is a redirect to follow.
static void judge_redirect(struct transfer *transfer, const char *location)
{
    if (!route_may_follow(transfer->url, location))
        GIVE_UP(transfer, SYMBOLS_UNREACHABLE, FAULT_LASTING,
                "the server redirects to a less safe protocol");
    else if (transfer->is_private && route_is_public(transfer->sources, location))
        GIVE_UP(transfer, SYMBOLS_DENIED, FAULT_NONE,
                "the name is private, and the server redirects to one that is not trusted");
    else if (transfer->redirects++ == REDIRECT_LIMIT)
        GIVE_UP(transfer, SYMBOLS_UNREACHABLE, FAULT_LASTING,
                "the server redirects more than %d times", REDIRECT_LIMIT);
}

static void judge(struct transfer *transfer, CURLcode result, const char *location)
{
    long tunnel = info_number(transfer, CURLINFO_HTTP_CONNECTCODE);
    if (tunnel == 407)
        judge_refusal(transfer, tunnel);
    else if (tunnel >= 300)
        GIVE_UP(transfer, SYMBOLS_UNREACHABLE, FAULT_UNCONNECTED,
                "the proxy does not connect to it (HTTP %ld)", tunnel);
    else if (location)
        judge_redirect(transfer, location);
    else if (transfer->code >= 200 && !carries_file(transfer->code))
        judge_refusal(transfer, transfer->code);
    else if (result == CURLE_OPERATION_TIMEDOUT)
        time_out(transfer);
    else if (result != CURLE_OK)
        judge_failure(transfer, result);
    else if (!take(transfer, bytes_of(""))) // An empty file has not been opened yet.
        return;
    else if (transfer->body.size < transfer->body.expected)
        judge_failure(transfer, CURLE_PARTIAL_FILE);
    else
        transfer->status = SYMBOLS_FOUND;
}

// A firewall often lets the server through, but not the storage that it redirects to.
static void blame_target(struct transfer *transfer)
{
    AUTO_FREE char *host = route_other_host(transfer->source, transfer->url);
    if (!host)
        return;
    error_prefix(&transfer->reason, "it redirects to %.200s", host);
    // The server itself took the connection, and its other files may lie elsewhere.
    if (transfer->fault == FAULT_UNCONNECTED)
        transfer->fault = FAULT_BAD_REPLY;
}

void transfer_on_done(struct transfer *transfer, CURLcode result)
{
    char *location = NULL;
    curl_easy_getinfo(transfer->handle, CURLINFO_REDIRECT_URL, &location);
    transfer->code = info_number(transfer, CURLINFO_RESPONSE_CODE);
    if (transfer->status == SYMBOLS_PENDING)
        judge(transfer, result, location);
    if (transfer->redirects > 0 && !transfer->is_answered)
        blame_target(transfer);
    char *next =
        location && transfer->status == SYMBOLS_PENDING ? memory_copy_text(location) : NULL;
    close_request(transfer);
    if (next)
        open_request(transfer, next);
}

void transfer_cancel(struct transfer *transfer)
{
    if (transfer->handle)
        close_request(transfer);
    body_clear(&transfer->body);
}
