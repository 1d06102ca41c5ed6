#include "trace/etl/event.h"

#include "trace/etl/decoder.h"

#include <assert.h>
#include <pthread.h>

#define PROVIDER_LIMIT 32
#define KIND_LIMIT 256

const struct etl_provider etl_process_provider = {
    "Process", {0x3d6fa8d0, 0xfe05, 0x11d0, "\x9d\xda\x00\xc0\x4f\xd7\xba\x7c"}, .group = 3};
const struct etl_provider etl_thread_provider = {
    "Thread", {0x3d6fa8d1, 0xfe05, 0x11d0, "\x9d\xda\x00\xc0\x4f\xd7\xba\x7c"}, .group = 5};
const struct etl_provider etl_perf_info_provider = {
    "PerfInfo", {0xce1dbfb4, 0x137e, 0x4da6, "\x87\xb0\x3f\x59\xaa\x10\x2c\xbc"}, .group = 15};

static const struct etl_family *const families[] = {
    &etl_file_name_events,   &etl_gpu_call_events,   &etl_gpu_device_events, &etl_gpu_packet_events,
    &etl_gpu_present_events, &etl_image_events,      &etl_method_events,     &etl_interrupt_events,
    &etl_io_events,          &etl_sample_events,     &etl_switch_events,     &etl_task_events,
    &etl_gpu_memory_events,  &etl_gpu_paging_events, &etl_wake_events,
};

// Number 0 is none, of providers and of kinds.
const struct etl_kind *etl_kinds[KIND_LIMIT];
static const struct etl_provider *providers[PROVIDER_LIMIT];
static uint32_t first_words[PROVIDER_LIMIT]; // Of their GUIDs.
static unsigned provider_count = 1;
static uint8_t provider_of_group[256];
static uint8_t kind_of_code[PROVIDER_LIMIT][ETL_CODE_LIMIT];

static unsigned number_provider(const struct etl_provider *provider)
{
    for (unsigned number = 1; number < provider_count; number++) {
        if (providers[number] == provider)
            return number;
    }
    assert(provider_count < PROVIDER_LIMIT);
    providers[provider_count] = provider;
    first_words[provider_count] = provider->guid.first;
    if (provider->group != 0)
        provider_of_group[provider->group] = (uint8_t)provider_count;
    return provider_count++;
}

static void fill_tables(void)
{
    unsigned number = 1;
    for (size_t i = 0; i < ARRAY_COUNT(families); i++) {
        for (size_t k = 0; k < families[i]->count; k++, number++) {
            const struct etl_kind *kind = &families[i]->kinds[k];
            assert(number < KIND_LIMIT && kind->code < ETL_CODE_LIMIT);
            etl_kinds[number] = kind;
            kind_of_code[number_provider(kind->provider)][kind->code] = (uint8_t)number;
        }
    }
}

void etl_classify_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
}

static unsigned provider_of(const struct etl_header *header)
{
    if (header->origin == ETL_BY_GROUP)
        return provider_of_group[header->group];
    uint32_t first_word = load_u32(header->guid);
    for (unsigned number = 1; number < provider_count; number++) {
        if (first_words[number] == first_word &&
            memcmp(header->guid, &providers[number]->guid, ETL_GUID_SIZE) == 0)
            return providers[number]->is_manifest == (header->origin == ETL_BY_ID) ? number : 0;
    }
    return 0;
}

uint16_t etl_classify(const struct etl_header *header)
{
    return header->code < ETL_CODE_LIMIT ? kind_of_code[provider_of(header)][header->code] : 0;
}
