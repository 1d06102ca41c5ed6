// Reads the operand of `symd doctor`: a module's key, or a file that names one module.
#pragma once

#include "base/deadline.h"
#include "wire/request.h"

/** The module borrows from the arena. */
MUST_USE enum status doctor_module_read(const char *operand, struct deadline deadline,
                                        struct arena *arena, struct error *err,
                                        struct wire_module *module);
