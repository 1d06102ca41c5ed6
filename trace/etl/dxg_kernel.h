// The graphics kernel's provider, which several families of events share.
#pragma once

#include "trace/etl/decoder.h"

extern const struct etl_provider etl_dxg_kernel;
