// Puts the records of a perf.data file in order of time. perf writes each
// CPU's buffer in turn, so a sample can precede the mapping that it lies in.

#ifndef PERFPROF_QUEUE_H
#define PERFPROF_QUEUE_H

#include "records.h"

// Types from here on are perf's own, and not the kernel's.
#define FIRST_USER_RECORD 64

typedef struct Queued Queued;

typedef struct {
    Queued *items;
    size_t count;
    size_t capacity;
    uint64_t serial;
    uint64_t latest; // the highest time in the last call to queue_feed()
} Queue;

typedef enum {
    FEED_OK,
    FEED_DAMAGED,
    FEED_NO_MEMORY
} FeedResult;

// Copies records from the front of `input`, up to an incomplete one or one of
// perf's own. Sets *taken to how many bytes that was.
FeedResult queue_feed(Queue *queue, const Formats *formats, Bytes input,
                      size_t *taken);

// Returns false to stop.
typedef bool (*RecordHandler)(void *context, const Record *record);

// Hands over the records up to a time, in order. False if the handler was.
bool queue_release(Queue *queue, uint64_t until, RecordHandler handle,
                   void *context);

void queue_clear(Queue *queue);

#endif
