// The graphics kernel's packets, which count towards the time that GPU data covers.
#include "trace/etl/dxg_kernel.h"

const struct etl_provider etl_dxg_kernel = {
    "DxgKrnl",
    {0x802ec45a, 0x1e99, 0x4b83, "\x99\x20\x87\xc9\x82\x77\xba\x9d"},
    .is_manifest = true};

static const struct etl_kind kinds[] = {
    {&etl_dxg_kernel, 175, 0, UINT8_MAX, .data = DATA_GPU},
    {&etl_dxg_kernel, 177, 0, UINT8_MAX, .data = DATA_GPU},
    {&etl_dxg_kernel, 178, 0, UINT8_MAX, .data = DATA_GPU},
    {&etl_dxg_kernel, 180, 0, UINT8_MAX, .data = DATA_GPU},
};

ETL_FAMILY(etl_gpu_events, kinds);
