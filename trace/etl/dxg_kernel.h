// The graphics kernel's provider, which several families of events share.
#pragma once

#include "trace/etl/decoder.h"

extern const struct etl_provider etl_dxg_kernel;

/** Windows 7's classic events give handles 64 bits on any machine. */
static inline unsigned etl_dxg_handle_size(const struct etl_event *event)
{
    return etl_kind_of(event)->provider->is_manifest ? event->pointer_size : 8;
}
