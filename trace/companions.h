// The symbol files that come with a trace: in its archive, in its folder, and in the stores that
// PerfView leaves beside it.
#pragma once

#include "trace/input.h"

/** Notes a member of the archive at `path`, if its name is that of a symbol file. */
void companions_add_member(struct trace_input *input, const char *path, const char *member);

/** Notes the symbol files and stores in the folder of the trace at `path`. */
void companions_add_neighbours(struct trace_input *input, const char *path);

typedef VECTOR(struct companion_file) companion_list;

/** Appends the files that may be this PDB, and last its image. Whoever reads them checks which one
 * is. */
void companions_find(struct trace_input *input, const char *debug_file, const char *debug_id,
                     const char *code_file, companion_list *found);

/** Appends the files that may be this image, and then those that its PDB is likely to be. */
void companions_find_by_image(struct trace_input *input, const char *code_file, const char *code_id,
                              companion_list *found);
