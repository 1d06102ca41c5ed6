// What the text, the JSON, the CSV and the findings on hitches share.
#pragma once

#include "report/labels.h"
#include "report/sections.h"

/** Such as "gpu_bound". */
const char *hitch_cause_name(enum frame_cause cause);

/** Such as "GPU paging". */
const char *hitch_cause_phrase(enum frame_cause cause);

/** The evidence as a sentence without its first capital. The caller frees these two. */
char *hitch_describe(const struct report *report, const struct hitch *hitch);
char *hitch_describe_bottleneck(const struct report *report, const struct bottleneck *bottleneck);

void hitch_find(const struct report *report, struct findings *findings);

/** Reading a table moves its pages about, which changes nothing that a report shows. */
static inline struct hitches *report_hitches(const struct report *report)
{
    return (struct hitches *)&report->analyses->hitches;
}
