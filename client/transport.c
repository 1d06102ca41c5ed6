#include "client/transport.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "wire/request.h"

#include <curl/curl.h>
#include <pthread.h>
#include <sys/wait.h>

// Each covers a daemon that was not there, had just left or was of another build.
#define TRY_LIMIT 5

// A daemon is not killed half-way through its start merely because its caller is in a hurry.
#define LEAST_START_TIME (400 * MILLISECOND)
#define REPLY_LIMIT (4 * GIB)

struct post {
    CURL *handle;
    struct curl_slist *headers;
    struct buffer *reply;
    bool lacks_memory;
};

static void post_deinit(struct post *post)
{
    curl_easy_cleanup(post->handle);
    curl_slist_free_all(post->headers);
}

static void set_up_curl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature.
static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct post *post = context;
    curl_off_t length = 0;
    if (post->reply->size == 0)
        curl_easy_getinfo(post->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    if (length > (curl_off_t)REPLY_LIMIT || post->reply->size > REPLY_LIMIT)
        return CURL_WRITEFUNC_ERROR;
    post->lacks_memory = !buffer_try_reserve(post->reply, MAX((size_t)MAX(length, 0), size));
    if (post->lacks_memory)
        return CURL_WRITEFUNC_ERROR;
    buffer_add(post->reply, data, size);
    return size;
}

static void post_init(struct post *post, const char *base_url, const char *path,
                      struct bytes request, struct deadline deadline)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_curl);
    CURL *handle = post->handle = curl_easy_init();
    if (!handle)
        memory_exhausted();
    post->headers = curl_slist_append(NULL, "Content-Type: " WIRE_CONTENT_TYPE);
    post->headers = curl_slist_append(post->headers, "Expect:");
    AUTO_FREE char *url = memory_printf("%s%s", base_url, path);
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.data);
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request.size);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, post);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)(request.size > 64 * KIB ? MIB : 64 * KIB));
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)MAX(deadline_left_ms(deadline), 1));
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
}

// STATUS_NOT_FOUND means that no daemon took the request, so another may.
static enum status post_send(struct post *post, struct error *err)
{
    curl_easy_setopt(post->handle, CURLOPT_HTTPHEADER, post->headers);
    post->reply->size = 0;
    CURLcode result = curl_easy_perform(post->handle);
    if (post->lacks_memory || result == CURLE_OUT_OF_MEMORY)
        return FAIL(err, STATUS_OVER_LIMIT, CLIENT_NO_MEMORY);
    if (result == CURLE_OPERATION_TIMEDOUT)
        return FAIL(err, STATUS_TIMED_OUT, "the daemon did not answer in time");
    if (result != CURLE_OK)
        return FAIL(err, STATUS_NOT_FOUND, "cannot reach the daemon: %s",
                    curl_easy_strerror(result));
    long code = 0;
    curl_easy_getinfo(post->handle, CURLINFO_RESPONSE_CODE, &code);
    if (code == 200)
        return STATUS_OK;
    const char *text = buffer_text(post->reply);
    return FAIL(err, code == WIRE_HTTP_GIVING_WAY ? STATUS_NOT_FOUND : STATUS_SYSTEM,
                "the daemon answered HTTP %ld: %.*s", code, (int)MIN(strcspn(text, "\r\n"), 200),
                text);
}

static enum status ask_server(struct symd_client *client, const char *path, struct bytes request,
                              struct deadline deadline, struct error *err, struct buffer *reply)
{
    SCOPED(post_deinit) struct post post = {.reply = reply};
    post_init(&post, client->options.server, path, request, deadline);
    const char *const *items = client->environment.items;
    if (*items[ENVIRONMENT_CA_FILE])
        curl_easy_setopt(post.handle, CURLOPT_CAINFO, items[ENVIRONMENT_CA_FILE]);
    if (*items[ENVIRONMENT_CA_FOLDER])
        curl_easy_setopt(post.handle, CURLOPT_CAPATH, items[ENVIRONMENT_CA_FOLDER]);
    return post_send(&post, err);
}

static enum status ask_own_daemon(struct symd_client *client, const char *path,
                                  struct bytes request, struct deadline deadline, struct error *err,
                                  struct buffer *reply)
{
    AUTO_CLOSE int folder = -1;
    TRY(local_folder_open(client->options.cache_dir, err, &folder));
    SCOPED(post_deinit) struct post post = {.reply = reply};
    post_init(&post, "http://localhost", path, request, deadline);
    struct sockaddr_un address = local_socket_address(folder);
    curl_easy_setopt(post.handle, CURLOPT_UNIX_SOCKET_PATH, address.sun_path);
    curl_easy_setopt(post.handle, CURLOPT_PROXY, "");
    if (!client->build_is_settled && *client->build.text) {
        AUTO_FREE char *header = memory_printf(WIRE_BUILD_HEADER ": %s", client->build.text);
        post.headers = curl_slist_append(post.headers, header);
    }
    return post_send(&post, err);
}

// The command detaches the daemon and ends. Its output closes when a daemon is listening.
static enum status start_daemon(struct symd_client *client, struct deadline deadline,
                                struct error *err)
{
    struct process_spec spec = {
        .program = client->options.program,
        .arguments = (const char *[]){"symd", "daemon", client->options.cache_dir,
                                      client->environment.items[ENVIRONMENT_CONFIG_FILE], NULL},
        .passed_fd = -1,
    };
    SCOPED(buffer_deinit) struct buffer complaint = {0};
    int wait_status;
    enum status status =
        process_run(&spec, deadline_in(MAX(deadline_left(deadline), LEAST_START_TIME)), err,
                    &complaint, &wait_status);
    if (status == STATUS_TIMED_OUT)
        return FAIL(err, status, "the daemon did not start in time");
    if (status == STATUS_OK && (complaint.size > 0 || wait_status != 0))
        status = FAIL(err, STATUS_SYSTEM, "%s",
                      complaint.size > 0 ? buffer_text(&complaint) : "the program failed");
    if (status != STATUS_OK)
        error_prefix(err, "cannot start the daemon");
    return status;
}

enum status transport_exchange(struct symd_client *client, const char *path, struct bytes request,
                               struct deadline deadline, struct error *err, struct buffer *reply)
{
    if (client->options.server)
        return ask_server(client, path, request, deadline, err, reply);
    for (int tries = 1;; tries++) {
        enum status status = ask_own_daemon(client, path, request, deadline, err, reply);
        if (status == STATUS_OK)
            client->build_is_settled = true;
        if (status != STATUS_NOT_FOUND || tries == TRY_LIMIT)
            return status;
        TRY(start_daemon(client, deadline, err));
        client->build_is_settled = true;
    }
}
