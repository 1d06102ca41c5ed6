// The endpoints that take a batch. Each encoding of one is an adapter around an inquiry.
#pragma once

#include "symd/inquiry.h"

#define BATCH_TEXT_TYPE "text/plain; charset=utf-8"

struct batch_endpoint;

/** NULL if no endpoint has this path. */
const struct batch_endpoint *batch_endpoint_at(const char *path);

struct batch {
    const struct batch_endpoint *endpoint;
    const char *content_type; // As the request gave it, or NULL.
    struct bytes body;        // Aligned as by malloc().
};

struct batch_reply {
    enum status status; // If it is a failure, the body says why.
    const char *content_type;
    struct buffer body;
};

/** Fills a zeroed reply. It may wait for as long as the request allows. */
void batch_answer(const struct inquiry_desk *desk, const struct batch *batch,
                  struct batch_reply *reply);
