#include "symd/daemon.h"

#include "symd/http.h"
#include "symd/instance.h"
#include "symd/listen.h"
#include "wire/local.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define TICK (500 * MILLISECOND)
#define LEAVING_TICK MILLISECOND
#define LEAVING_TIME SECOND
#define INDEX_IDLE_TIME (10 * MINUTE)

struct daemon {
    const struct config *config;
    struct instance instance;
    struct cache cache;
    struct local_build build;
    struct baseline baseline;
    struct resolver *resolver;
    struct event_base *loop;
    struct event *tick;
    struct http *http;
    char *url;
    int64_t last_work_time;
    bool is_leaving;
    struct deadline leave_by;
};

static void tick_every(struct daemon *daemon, int64_t interval)
{
    event_add(daemon->tick, &(struct timeval){0, interval / MICROSECOND});
}

// Clients that are waiting get their replies, and will start another daemon if they need one.
static void leave(void *context)
{
    struct daemon *daemon = context;
    if (daemon->is_leaving)
        return;
    daemon->is_leaving = true;
    daemon->leave_by = deadline_in(LEAVING_TIME);
    if (instance_is_reachable(&daemon->instance))
        unlinkat(daemon->instance.folder, LOCAL_SOCKET, 0);
    http_stop_accepting(daemon->http);
    tick_every(daemon, LEAVING_TICK);
}

static void on_signal(evutil_socket_t signal, short events, void *context)
{
    (void)signal, (void)events;
    struct daemon *daemon = context;
    resolver_stop(daemon->resolver);
    leave(daemon);
}

static bool has_idled_out(struct daemon *daemon)
{
    if (resolver_tidy(daemon->resolver) || http_is_busy(daemon->http))
        daemon->last_work_time = monotonic_now();
    int64_t idle_since = MAX(daemon->last_work_time, http_last_request_time(daemon->http));
    return daemon->config->idle_exit > 0 &&
           monotonic_now() - idle_since > daemon->config->idle_exit;
}

static void on_tick(evutil_socket_t none, short events, void *context)
{
    (void)none, (void)events;
    struct daemon *daemon = context;
    if (daemon->is_leaving) {
        if (!http_is_busy(daemon->http) || deadline_passed(daemon->leave_by))
            event_base_loopbreak(daemon->loop);
        return;
    }
    indexes_close_idle(daemon->cache.indexes, INDEX_IDLE_TIME);
    if (has_idled_out(daemon) || !instance_is_reachable(&daemon->instance))
        leave(daemon);
}

static void tune_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    // One batch's tables are then reused by the next, in place of being faulted in afresh.
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, 64 * MIB);
}

static enum status start_loop(struct daemon *daemon, bool on_demand, struct error *err)
{
    daemon->loop = event_base_new();
    if (!daemon->loop)
        return FAIL(err, STATUS_SYSTEM, "cannot start the event loop: %m");
    static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < ARRAY_COUNT(stop_signals); i++) {
        // nohup has set SIGHUP to be ignored.
        if (signal(stop_signals[i], SIG_IGN) != SIG_IGN || stop_signals[i] != SIGHUP)
            event_add(evsignal_new(daemon->loop, stop_signals[i], on_signal, daemon), NULL);
    }
    daemon->tick = event_new(daemon->loop, -1, EV_PERSIST, on_tick, daemon);
    tick_every(daemon, TICK);
    daemon->build = local_build_of("/proc/self/exe");
    daemon->http =
        http_create(&(struct http_setup){daemon->loop, daemon->resolver, &daemon->baseline,
                                         on_demand ? leave : NULL, daemon->build.text, daemon});
    return STATUS_OK;
}

enum status daemon_open(const struct config *config, const struct environment *environment,
                        bool on_demand, struct error *err, struct daemon **daemon)
{
    static struct daemon only;
    *daemon = NULL;
    only.config = config;
    tune_process();
    const char *cache_dir = config->cache_dir;
    only.baseline =
        (struct baseline){config, *environment, config_sources(config, environment), NULL};

    int tcp = -1, local;
    if (config->listen)
        TRY(listen_on_tcp(config->listen, err, &tcp, &only.url));
    bool claimed;
    TRY(instance_claim(cache_dir, on_demand, err, &only.instance, &claimed));
    if (!claimed)
        return STATUS_OK;
    AUTO_FREE char *scratch = memory_printf("%s/tmp", only.instance.folder_path);
    TRY(cache_open(cache_dir, scratch, err, &only.cache));
    if (on_demand)
        only.baseline.size_limit = size_limit_create(&only.cache, only.instance.folder, config);
    else
        cache_set_size_limit(&only.cache, config->cache_size);
    only.resolver = resolver_create(config, &only.cache);
    TRY(start_loop(&only, on_demand, err));
    TRY(listen_in_folder(only.instance.folder, err, &local));
    http_serve(only.http, local, true);
    if (tcp >= 0)
        http_serve(only.http, tcp, false);
    *daemon = &only;
    return STATUS_OK;
}

const char *daemon_url(const struct daemon *daemon)
{
    return daemon->url;
}

const struct symbol_path *daemon_symbol_path(const struct daemon *daemon)
{
    return &daemon->baseline.sources->path;
}

void daemon_run(struct daemon *daemon)
{
    event_base_dispatch(daemon->loop);
    // If the folder was replaced, the unfinished files in it are another daemon's.
    if (instance_holds_folder(&daemon->instance))
        cache_settle(&daemon->cache, deadline_in(LEAVING_TIME));
    // Threads may be stuck on a mount or in a name look-up, so none is waited for. Workers die
    // with this process.
    _exit(EXIT_SUCCESS);
}
