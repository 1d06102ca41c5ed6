#include "cli/progress.h"

#include "base/buffer.h"
#include "base/deadline.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define BAR_CELLS 20
#define REDRAW_INTERVAL (100 * MILLISECOND)
#define USUAL_COLUMNS 80

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct deadline next_draw;
static bool disabled, visible;

unsigned terminal_columns(int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

static void draw(const char *stage, double share, const char *detail)
{
    unsigned columns = terminal_columns(STDERR_FILENO);
    if (columns == 0)
        return;
    SCOPED(buffer_deinit) struct buffer line = {0};
    buffer_printf(&line, "%-11s [", stage);
    for (int cell = 1; cell <= BAR_CELLS; cell++)
        buffer_add_u8(&line, cell <= share * BAR_CELLS ? '#' : '-');
    buffer_printf(&line, "] %s", detail);
    fprintf(stderr, "\r%.*s\033[K", (int)columns - 1, buffer_text(&line));
    visible = true;
}

static void show(const char *stage, uint64_t done, uint64_t total, const char *detail)
{
    pthread_mutex_lock(&lock);
    if (!disabled && deadline_passed(next_draw)) {
        if (next_draw.at != 0)
            draw(stage, (double)done / (double)MAX(total, 1), detail);
        next_draw = deadline_in(REDRAW_INTERVAL);
    }
    pthread_mutex_unlock(&lock);
}

void progress_show_share(const char *stage, uint64_t done, uint64_t total)
{
    char detail[16];
    snprintf(detail, sizeof(detail), "%u%%", (unsigned)(100 * MIN(done, total) / MAX(total, 1)));
    show(stage, done, total, detail);
}

void progress_show_symbols(void *unused, const struct symd_progress *progress)
{
    (void)unused;
    SCOPED(buffer_deinit) struct buffer detail = {0};
    buffer_printf(&detail, "%zu of %zu modules", progress->finished, progress->modules);
    if (progress->bytes_downloaded > 0)
        buffer_printf(&detail, ", %.1f MB", (double)progress->bytes_downloaded / 1e6);
    if (progress->downloading > 0 && progress->indexing > 0)
        buffer_printf(&detail, ", indexing %zu", progress->indexing);
    const char *stage = progress->downloading > 0 ? "Downloading"
                        : progress->indexing > 0  ? "Indexing"
                                                  : "Searching";
    show(stage, progress->finished, progress->modules, buffer_text(&detail));
}

void progress_clear(void)
{
    pthread_mutex_lock(&lock);
    if (visible)
        fputs("\r\033[K", stderr);
    visible = false;
    pthread_mutex_unlock(&lock);
}

void progress_disable(void)
{
    disabled = true;
}
