// Where the file with an image's full symbols is likely to be, besides the symbol path.
#pragma once

#include "base/vector.h"
#include "cache/key.h"

/** The paths are the list's own, and are freed by whoever takes them. */
typedef VECTOR(char *) lead_list;

/** Appends where the system keeps that build's debug file, if it has such a place. */
void leads_by_id(const struct module_key *symbols, lead_list *leads);

/** Appends the places around the image at `path`. */
void leads_near_image(const char *path, const struct module_key *symbols, lead_list *leads);
