/**
 * libsymd: resolves addresses to function names and source lines through the symd daemon.
 *
 * Threads. Any number of threads may use one client, and read one result, at once. Only destroying
 * either must not overlap its use. No call is safe in a signal handler.
 *
 * Ownership. What you pass is copied or only read during the call, except the callbacks and their
 * context, which must outlast the client. All that a result points to is its own, and lives until
 * it is destroyed, even if its client is destroyed first.
 *
 * Deadlines. A call waits for downloads and indexing until its timeout. So that what is cached is
 * answered even with a timeout of 0, the daemon has 0.5 s more for its reply, and 0.3 s for each
 * million addresses. Starting a daemon is given at least 0.4 s.
 *
 * Memory. If a batch's addresses or answers do not fit, its modules are SYMD_OVER_LIMIT. If one of
 * the small allocations fails, the library calls abort().
 *
 * The daemon. Unless a server is named, a call that finds no daemon for this user and cache folder
 * runs `symd_options.program`, which detaches one and ends. A name without a slash is looked for on
 * PATH when the client is created. If it cannot be run, modules are SYMD_UNREACHABLE.
 *
 * Your process. The library prints nothing, and changes no signal or allocator setting. The daemon
 * inherits no descriptor. Starting it raises one SIGCHLD; you may ignore that, or reap the child.
 */
#ifndef SYMD_H
#define SYMD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SYMD_API __attribute__((visibility("default")))

/** How the search for one module's symbols ended. */
enum symd_status {
    SYMD_FOUND,
    SYMD_PENDING,     /**< Time ran out. The daemon carries on, so ask again later. */
    SYMD_NOT_FOUND,   /**< No source has the file. */
    SYMD_DENIED,      /**< A source wants a login, or refused ours. */
    SYMD_UNREACHABLE, /**< A source, or the daemon, could not be asked. */
    SYMD_MALFORMED,   /**< The file is damaged or cut short. */
    SYMD_MISMATCHED,  /**< The file belongs to another build. */
    SYMD_UNSUPPORTED, /**< The file is of a kind that symd does not read. */
    SYMD_OVER_LIMIT,  /**< The file, or the batch, took too much time or memory. */
    SYMD_NO_IDENTITY, /**< The module came with neither an identity nor a file. */
};

/** How much is known about an address. Better is greater. */
enum symd_quality {
    SYMD_QUALITY_NONE,
    SYMD_QUALITY_EXPORT,   /**< From an image's export or unwind table. */
    SYMD_QUALITY_PUBLIC,   /**< From a linker symbol, whose end is inferred. */
    SYMD_QUALITY_FUNCTION, /**< From a record that gives the function's extent. */
    SYMD_QUALITY_LINES,    /**< The same, with file and line. */
};

/** How far the modules of a waiting call have come. */
struct symd_progress {
    size_t modules, finished, downloading, indexing;
    uint64_t bytes_downloaded, bytes_expected;
};

/**
 * Zero it, set `size`, then set what you need. Each NULL takes the default in brackets.
 *
 * Fields are only added at the end. An older library accepts newer ones as long as they are zero.
 */
struct symd_options {
    size_t size;             /**< sizeof(struct symd_options), so that fields can be added. */
    const char *symbol_path; /**< [_NT_ALT_SYMBOL_PATH, then _NT_SYMBOL_PATH] */
    const char *cache_dir;   /**< [SYMD_CACHE_DIR, or symd in the user's cache folder] */
    const char *server;      /**< [SYMD_SERVER, or the per-user daemon, started if need be] */
    const char *program;     /**< The symd executable that is started. [symd on PATH] */
    bool offline;            /**< Contact no symbol server. */
    bool refresh;            /**< Ask again, once for each module, past remembered misses. */

    /** Called on each waiting thread, several times a second. Neither may throw. [nothing] */
    void (*on_progress)(void *context, const struct symd_progress *progress);
    /** Called once for each remark on the symbol path, such as a skipped element. [nothing] */
    void (*on_warning)(void *context, const char *message);
    void *context;

    const char *config_file; /**< [SYMD_CONFIG, or symd/symd.conf in the user's config folder] */
    bool pin; /**< Keep what the symbol path gives in the cache, and spare it from eviction. */
};

/** A symbol file on this machine. It answers only the calls that name it. */
struct symd_file {
    const char *path;
    const char *member; /**< The file's name inside the zip archive at `path`, or NULL. */
};

/** One module, and the addresses to resolve in it. Text that is not known is NULL. */
struct symd_module {
    const char *debug_file; /**< "ntdll.pdb" */
    const char *debug_id;   /**< The GUID and age, as a symbol store spells them. */
    const char *code_file;  /**< "ntdll.dll" */
    const char *code_id;    /**< The link time and size, as a symbol store spells them. */

    /**
     * Tried in order before the symbol path. Without a `debug_id`, the image with the `code_id`
     * tells which PDB is needed; with neither, the first file is taken as it is.
     */
    const struct symd_file *files;
    size_t file_count;

    uint64_t weight;           /**< Heavier modules are fetched first. */
    const uint64_t *addresses; /**< Relative to the image base, and looked up as given. */
    size_t address_count;
};

/** Text is valid UTF-8 with no control characters, and ends with a NUL. */
struct symd_frame {
    const char *function; /**< The qualified name, without arguments. */
    const char *file;     /**< Empty if unknown. */
    uint32_t function_length, file_length;
    uint32_t line;                   /**< 0 if unknown. */
    const struct symd_frame *caller; /**< The frame that this one was inlined into, or NULL. */
};

struct symd_answer {
    const struct symd_frame *frame; /**< The innermost frame; NULL if the address has no name. */
    const char *const *aliases;     /**< Other functions at this address, up to a NULL; or NULL. */
    uint32_t offset;                /**< Into the function that physically holds the address. */
    enum symd_quality quality;
};

/** What one source of the symbol path said about a module. */
struct symd_visit {
    const char *source; /**< Its URL or folder, without credentials. */
    enum symd_status status;
    bool is_remembered; /**< It said so earlier, and was not asked again. */
};

/** What became of one module. */
struct symd_symbols {
    enum symd_status status;
    /** What happened, or where time ran out. If found: the sources passed over, or "". */
    const char *detail;
    const struct symd_answer *answers; /**< One for each address; NULL unless found. */
    /**
     * SYMD_FOUND, unless the answers are only from an image's exports or symbol table. Then this
     * and `detail` say what became of its PDB or debug file.
     */
    enum symd_status shortfall;

    const struct symd_visit *visits; /**< In the order in which they were asked. */
    size_t visit_count;
    /** Under `pin`, each file that was pinned for it, as NAME/ID. One may be its image. */
    const char *const *pinned;
    size_t pinned_count;
    /** If no `debug_id` was given, the NAME/ID that its image led to; or "". */
    const char *inferred_key;
};

struct symd_error {
    char message[768];
};

struct symd_client;
struct symd_result;

/**
 * Copies the options, reads the environment and contacts nothing. Either argument may be NULL.
 *
 * Returns NULL and fills `error` if the options are wrong.
 */
SYMD_API struct symd_client *symd_client_create(const struct symd_options *options,
                                                struct symd_error *error);

/** Leaves the daemon running. NULL is ignored. */
SYMD_API void symd_client_destroy(struct symd_client *client);

/**
 * Resolves a batch, waiting at most `timeout_ms` for downloads, indexing and the daemon.
 *
 * It always returns a result, in which each module has its answers or the reason why not. A batch
 * holds at most 100,000 modules and 16 million addresses.
 */
SYMD_API struct symd_result *symd_resolve(struct symd_client *client,
                                          const struct symd_module *modules, size_t module_count,
                                          int64_t timeout_ms);

/** The outcome for the nth module of the batch, counted from 0; NULL past the last. */
SYMD_API const struct symd_symbols *symd_result_symbols(const struct symd_result *result,
                                                        size_t nth);

/** NULL is ignored. */
SYMD_API void symd_result_destroy(struct symd_result *result);

/**
 * Starts the daemon if need be and sets it fetching these modules, without waiting for them.
 *
 * Returns whether the daemon took the request within `timeout_ms`.
 */
SYMD_API bool symd_announce(struct symd_client *client, const struct symd_module *modules,
                            size_t module_count, int64_t timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
