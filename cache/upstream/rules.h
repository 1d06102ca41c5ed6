// What the configuration says about particular places and names. Nothing here touches a disk.
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum rule_kind {
    RULE_MOUNT,   // The Windows folder `subject` is at `path`.
    RULE_ROOT,    // A file.ptr may lead into `path`.
    RULE_PRIVATE, // Names that match `subject` go only to trusted servers.
    RULE_SERVER,  // The servers under the URL `subject` have the token in `path`.
};

/** A list, newest first, so that one file's rules can be laid over another's. */
struct rule {
    enum rule_kind kind;
    const char *subject, *path, *user; // Empty if not set.
    bool is_trusted;
    const struct rule *next;
};

/** Puts a rule at the head of the list. Its text is copied. */
struct rule *rules_add(const struct rule **rules, struct arena *arena, enum rule_kind kind,
                       const char *subject, const char *path);
const struct rule *rules_copy(const struct rule *rules, struct arena *arena);

/** A Windows folder or file as C:/a or //host/share/a, with no . or .. left; NULL if it is none. */
char *rules_windows_path(struct arena *arena, const char *text);

/** A path here, of which the part after `root` may be in any letter case. */
struct rooted_path {
    const char *path;
    size_t root_length;
};

/** Where a Windows path is mounted, by the longest prefix. */
MUST_USE bool rules_map(const struct rule *rules, struct arena *arena, const char *windows_path,
                        struct rooted_path *mapped);

/** The length of the narrowest root or mount that an absolute path lies in, or 0. */
size_t rules_root_length(const struct rule *rules, const char *path);

/** Removes empty parts, . and .. from an absolute path, in place. */
char *rules_tidy_path(char *path);

bool rules_keep_private(const struct rule *rules, const char *name);
