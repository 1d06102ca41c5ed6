#include "trace/wait_reasons.h"

#include <stdio.h>

#define KEYED_EVENT 21
#define ALERT_BY_THREAD_ID 37

static const struct {
    const char *name;
    enum wait_nature nature;
} reasons[REASON_COUNT] = {
    [0] = {"Executive", NATURE_UNCLEAR},
    [1] = {"FreePage", NATURE_SERVICE},
    [2] = {"PageIn", NATURE_SERVICE},
    [3] = {"PoolAllocation", NATURE_SERVICE},
    [4] = {"DelayExecution", NATURE_REST},
    [5] = {"Suspended", NATURE_REST},
    [6] = {"UserRequest", NATURE_UNCLEAR},
    [7] = {"WrExecutive", NATURE_UNCLEAR},
    [8] = {"WrFreePage", NATURE_REST},
    [9] = {"WrPageIn", NATURE_SERVICE},
    [10] = {"WrPoolAllocation", NATURE_SERVICE},
    [11] = {"WrDelayExecution", NATURE_REST},
    [12] = {"WrSuspended", NATURE_REST},
    [13] = {"WrUserRequest", NATURE_REST},
    [14] = {"WrEventPair", NATURE_UNCLEAR},
    [15] = {"WrQueue", NATURE_REST},
    [16] = {"WrLpcReceive", NATURE_REST},
    [17] = {"WrLpcReply", NATURE_SERVICE},
    [18] = {"WrVirtualMemory", NATURE_UNCLEAR},
    [19] = {"WrPageOut", NATURE_UNCLEAR},
    [20] = {"WrRendezvous", NATURE_UNCLEAR},
    [KEYED_EVENT] = {"WrKeyedEvent", NATURE_UNCLEAR},
    [22] = {"WrTerminated", NATURE_REST},
    [23] = {"WrProcessInSwap", NATURE_SERVICE},
    [24] = {"WrCpuRateControl", NATURE_SERVICE},
    [25] = {"WrCalloutStack", NATURE_UNCLEAR},
    [26] = {"WrKernel", NATURE_UNCLEAR},
    [27] = {"WrResource", NATURE_LOCK},
    [28] = {"WrPushLock", NATURE_LOCK},
    [29] = {"WrMutex", NATURE_LOCK},
    [30] = {"WrQuantumEnd", NATURE_UNCLEAR},
    [31] = {"WrDispatchInt", NATURE_UNCLEAR},
    [32] = {"WrPreempted", NATURE_UNCLEAR},
    [33] = {"WrYieldExecution", NATURE_UNCLEAR},
    [34] = {"WrFastMutex", NATURE_LOCK},
    [35] = {"WrGuardedMutex", NATURE_LOCK},
    [36] = {"WrRundown", NATURE_UNCLEAR},
    [ALERT_BY_THREAD_ID] = {"WrAlertByThreadId", NATURE_UNCLEAR},
    [38] = {"WrDeferredPreempt", NATURE_UNCLEAR},
    [39] = {"WrPhysicalFault", NATURE_SERVICE},
    [40] = {"WrIoRing", NATURE_UNCLEAR},
    [41] = {"WrMdlCache", NATURE_UNCLEAR},
    [42] = {"WrRcu", NATURE_UNCLEAR},
    [REASON_NOT_RECORDED] = {"began before the trace", NATURE_UNCLEAR},
    [REASON_PREEMPTED] = {"preempted", NATURE_UNCLEAR},
};

enum wait_nature wait_reason_nature(uint8_t reason)
{
    return reasons[reason].nature;
}

bool wait_reason_suits_lock(uint8_t reason)
{
    return reasons[reason].nature == NATURE_LOCK || reason == KEYED_EVENT ||
           reason == ALERT_BY_THREAD_ID;
}

struct reason_name wait_reason_name(uint8_t reason)
{
    struct reason_name name;
    if (reasons[reason].name)
        snprintf(name.text, sizeof(name.text), "%s", reasons[reason].name);
    else
        snprintf(name.text, sizeof(name.text), "reason %u", reason);
    return name;
}
