#include "symd/http.h"

#include "base/thread.h"
#include "symd/batch.h"
#include "wire/checkup.h"
#include "wire/fold.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <sys/eventfd.h>

#define HEADER_LIMIT (16 * KIB)
#define SILENCE_LIMIT_SECONDS 60
#define SOCKET_BUFFER_SIZE (4 * MIB)

struct port {
    struct http *http;
    struct evhttp *server;
    struct evhttp_bound_socket *socket;
    bool is_owner;
};

struct exchange {
    struct job job;
    const struct port *port;
    struct evhttp_request *request;
    struct evbuffer *body;
    struct batch batch;
    struct batch_reply reply;
};

typedef VECTOR(struct exchange *) exchange_list;

struct http {
    struct http_setup setup;
    VECTOR(struct port *) ports;
    struct queue *batches;
    size_t open_exchanges;
    int64_t last_request_time;
    bool is_leaving;

    int wakeup;
    pthread_mutex_t lock;
    exchange_list answered;
};

static void *checked(void *made)
{
    if (!made)
        memory_exhausted();
    return made;
}

static void set_content_type(struct evhttp_request *request, const char *type)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
}

static void send_text(struct evhttp_request *request, int code, const char *text)
{
    set_content_type(request, BATCH_TEXT_TYPE);
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", text);
    evhttp_send_reply(request, code, NULL, NULL);
}

static void exchange_destroy(const void *reply, size_t size, void *context)
{
    (void)reply, (void)size;
    struct exchange *exchange = context;
    exchange->port->http->open_exchanges--;
    buffer_deinit(&exchange->reply.body);
    free(exchange);
}

static int code_of(enum status status)
{
    return status == STATUS_OK           ? HTTP_OK
           : status == STATUS_OVER_LIMIT ? HTTP_ENTITYTOOLARGE
           : status == STATUS_USAGE      ? 403
                                         : HTTP_BADREQUEST;
}

// If the client has left, libevent has kept the request for us, and frees it here.
static void send_answer(struct exchange *exchange)
{
    struct evhttp_request *request = exchange->request;
    const struct batch_reply *reply = &exchange->reply;
    set_content_type(request, reply->content_type);
    if (evbuffer_add_reference(evhttp_request_get_output_buffer(request), reply->body.data,
                               reply->body.size, exchange_destroy, exchange) != 0)
        memory_exhausted();
    evhttp_send_reply(request, code_of(reply->status), NULL, NULL);
}

static void on_wakeup(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct http *http = context;
    eventfd_read(fd, &(eventfd_t){0});
    pthread_mutex_lock(&http->lock);
    AUTO_VECTOR exchange_list answered = http->answered;
    http->answered = (exchange_list){0};
    pthread_mutex_unlock(&http->lock);
    VECTOR_FOR (exchange, &answered)
        send_answer(*exchange);
}

static void answer(struct job *job)
{
    struct exchange *exchange = CONTAINER_OF(job, struct exchange, job);
    struct http *http = exchange->port->http;
    size_t size = evbuffer_get_length(exchange->body);
    AUTO_FREE uint8_t *body = memory_resize(NULL, size, 1);
    evbuffer_remove(exchange->body, body, size);
    evbuffer_free(exchange->body);
    exchange->batch.body = (struct bytes){body, size};
    struct inquiry_desk desk = {http->setup.resolver, http->setup.baseline,
                                exchange->port->is_owner};
    batch_answer(&desk, &exchange->batch, &exchange->reply);
    LOCK_SCOPE(&http->lock);
    VECTOR_PUSH(&http->answered, exchange);
    eventfd_write(http->wakeup, 1);
}

static void accept_batch(const struct port *port, const struct batch_endpoint *endpoint,
                         struct evhttp_request *request)
{
    struct exchange *exchange = NEW(struct exchange);
    exchange->job.run = answer;
    exchange->port = port;
    exchange->request = request;
    exchange->batch.endpoint = endpoint;
    exchange->batch.content_type =
        evhttp_find_header(evhttp_request_get_input_headers(request), "Content-Type");
    exchange->body = checked(evbuffer_new());
    evbuffer_add_buffer(exchange->body, evhttp_request_get_input_buffer(request));
    port->http->open_exchanges++;

    // By default a reply goes out 16 KiB at a time.
    struct bufferevent *stream =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    bufferevent_set_max_single_write(stream, SOCKET_BUFFER_SIZE);
    if (port->is_owner)
        setsockopt(bufferevent_getfd(stream), SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_SIZE},
                   sizeof(int));
    queue_add(port->http->batches, &exchange->job);
}

static void on_request(struct evhttp_request *request, void *context)
{
    const struct port *port = context;
    struct http *http = port->http;
    http->last_request_time = monotonic_now();
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    const struct batch_endpoint *endpoint = path ? batch_endpoint_at(path) : NULL;
    const char *build = evhttp_find_header(headers, WIRE_BUILD_HEADER);
    if (port->is_owner && http->setup.on_other_build && build &&
        strcmp(build, http->setup.build) != 0)
        http->setup.on_other_build(http->setup.context);

    if (http->is_leaving) {
        send_text(request, WIRE_HTTP_GIVING_WAY, "the daemon is leaving");
    } else if (!endpoint) {
        send_text(request, HTTP_NOTFOUND,
                  "symd serves POST " WIRE_RESOLVE_PATH ", " WIRE_FOLD_PATH
                  " and " WIRE_DOCTOR_PATH);
    } else if (evhttp_request_get_command(request) != EVHTTP_REQ_POST) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "POST");
        send_text(request, HTTP_BADMETHOD, "use POST");
    } else if (evhttp_find_header(headers, "Origin")) {
        // Any site that the user visits could otherwise post to a loopback port.
        send_text(request, 403, "web pages cannot use this daemon");
    } else {
        accept_batch(port, endpoint, request);
    }
}

struct http *http_create(const struct http_setup *setup)
{
    struct http *http = NEW(struct http);
    http->setup = *setup;
    http->batches = queue_create(INQUIRY_THREAD_LIMIT);
    http->last_request_time = monotonic_now();
    pthread_mutex_init(&http->lock, NULL);
    http->wakeup = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    event_add(checked(event_new(setup->loop, http->wakeup, EV_READ | EV_PERSIST, on_wakeup, http)),
              NULL);
    return http;
}

void http_serve(struct http *http, int fd, bool is_owner)
{
    struct port *port = NEW(struct port);
    *port = (struct port){http, checked(evhttp_new(http->setup.loop)), NULL, is_owner};
    evhttp_set_max_headers_size(port->server, HEADER_LIMIT);
    evhttp_set_max_body_size(port->server, WIRE_REQUEST_LIMIT);
    evhttp_set_timeout(port->server, SILENCE_LIMIT_SECONDS);
    evhttp_set_gencb(port->server, on_request, port);
    port->socket = checked(evhttp_accept_socket_with_handle(port->server, fd));
    VECTOR_PUSH(&http->ports, port);
}

void http_stop_accepting(struct http *http)
{
    http->is_leaving = true;
    VECTOR_FOR (port, &http->ports)
        evhttp_del_accept_socket((*port)->server, (*port)->socket);
}

bool http_is_busy(const struct http *http)
{
    return http->open_exchanges > 0;
}

int64_t http_last_request_time(const struct http *http)
{
    return http->last_request_time;
}
