#include "trace/etl/event.h"

#include <pthread.h>

enum event_class {
    NO_CLASS,
    PROCESS,
    THREAD,
    IMAGE,
    PERF_INFO,
    STACK_WALK,
    IMAGE_ID,
    CLASS_COUNT,
};

struct guid {
    uint32_t first;
    uint16_t second, third;
    uint8_t rest[8];
};

// The kernel names a class by its group; a tool that rewrote the trace may use the GUID instead.
static const struct {
    uint8_t group;
    struct guid guid;
} classes[CLASS_COUNT] = {
    [PROCESS] = {3, {0x3d6fa8d0, 0xfe05, 0x11d0, "\x9d\xda\x00\xc0\x4f\xd7\xba\x7c"}},
    [THREAD] = {5, {0x3d6fa8d1, 0xfe05, 0x11d0, "\x9d\xda\x00\xc0\x4f\xd7\xba\x7c"}},
    [IMAGE] = {20, {0x2cb15d1d, 0x5fc1, 0x11d2, "\xab\xe1\x00\xa0\xc9\x11\xf5\x18"}},
    [PERF_INFO] = {15, {0xce1dbfb4, 0x137e, 0x4da6, "\x87\xb0\x3f\x59\xaa\x10\x2c\xbc"}},
    [STACK_WALK] = {24, {0xdef2fe46, 0x7bd6, 0x4b80, "\xbd\x94\xf5\x7f\xe2\x0d\x0c\xe3"}},
    [IMAGE_ID] = {0, {0xb3e675d7, 0x2554, 0x4f18, "\x83\x0b\x27\x62\x73\x25\x60\xde"}},
};

static const struct known_event {
    uint8_t event_class, opcode, oldest_version, newest_version, type;
} known_events[] = {
    {NO_CLASS, 0, 0, UINT8_MAX, ETL_OTHER},
    {PROCESS, 1, 2, 5, ETL_PROCESS_START},
    {PROCESS, 2, 2, 5, ETL_PROCESS_END},
    {PROCESS, 3, 2, 5, ETL_PROCESS_RUNDOWN},
    {PROCESS, 4, 2, 5, ETL_PROCESS_RUNDOWN},
    {PROCESS, 39, 2, 5, ETL_PROCESS_DEFUNCT},
    {THREAD, 1, 2, 4, ETL_THREAD_START},
    {THREAD, 2, 2, 4, ETL_THREAD_END},
    {THREAD, 3, 2, 4, ETL_THREAD_RUNDOWN},
    {THREAD, 4, 2, 4, ETL_THREAD_RUNDOWN},
    {PROCESS, 10, 2, 3, ETL_IMAGE_LOAD}, // The kernel files a load under its process.
    {IMAGE, 10, 2, 3, ETL_IMAGE_LOAD},
    {IMAGE, 2, 2, 3, ETL_IMAGE_UNLOAD},
    {IMAGE, 3, 2, 3, ETL_IMAGE_RUNDOWN},
    {IMAGE, 4, 2, 3, ETL_IMAGE_RUNDOWN},
    {IMAGE_ID, 0, 0, 2, ETL_IMAGE_FILE_ID},
    {IMAGE_ID, 36, 0, 2, ETL_IMAGE_DEBUG_ID},
    {PERF_INFO, 46, 2, 2, ETL_SAMPLE},
    {PERF_INFO, 72, 2, 3, ETL_SAMPLE_RATE},
    {PERF_INFO, 73, 2, 3, ETL_SAMPLE_RATE},
    {PERF_INFO, 74, 2, 3, ETL_SAMPLE_RATE},
    {STACK_WALK, 32, 2, 2, ETL_STACK},
    {STACK_WALK, 35, 2, 2, ETL_STACK_KEY_CONTENT},
    {STACK_WALK, 36, 2, 2, ETL_STACK_KEY_CONTENT},
    {STACK_WALK, 37, 2, 2, ETL_KERNEL_STACK_KEY},
    {STACK_WALK, 38, 2, 2, ETL_USER_STACK_KEY},
};

static uint8_t class_of_group[256];
static uint8_t known_event_of[CLASS_COUNT][256];

static void fill_tables(void)
{
    for (unsigned event_class = 1; event_class < CLASS_COUNT; event_class++) {
        if (classes[event_class].group != 0)
            class_of_group[classes[event_class].group] = (uint8_t)event_class;
    }
    for (size_t i = 0; i < ARRAY_COUNT(known_events); i++)
        known_event_of[known_events[i].event_class][known_events[i].opcode] = (uint8_t)i;
}

void etl_classify_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
}

static enum event_class class_of(const struct etl_header *header)
{
    if (header->origin == ETL_BY_GROUP)
        return class_of_group[header->group];
    if (header->origin == ETL_BY_CLASS) {
        for (unsigned event_class = 1; event_class < CLASS_COUNT; event_class++) {
            if (memcmp(header->guid, &classes[event_class].guid, ETL_GUID_SIZE) == 0)
                return event_class;
        }
    }
    return NO_CLASS;
}

enum etl_event_type etl_classify(const struct etl_header *header)
{
    unsigned row = known_event_of[class_of(header)][(uint8_t)header->code];
    const struct known_event *known = &known_events[row];
    if (row != 0 &&
        (header->version < known->oldest_version || header->version > known->newest_version))
        return ETL_UNKNOWN_VERSION;
    return known->type;
}
