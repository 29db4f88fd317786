#include "queue.h"

#include <stdlib.h>
#include <string.h>

struct Queued {
    uint64_t time;
    uint64_t serial;
    Record *record; // followed by the bytes that it points to
};

static Bytes
move_bytes(Bytes bytes, uint8_t **out)
{
    Bytes moved = {*out, bytes.size};
    if (bytes.size > 0) {
        memcpy(*out, bytes.data, bytes.size);
        *out += bytes.size;
    }
    return moved;
}

// Keeps only the part of a stack that was copied, which is mostly far less
// than the record reserves.
static bool
push(Queue *queue, const Record *record)
{
    if (!array_reserve(&queue->items, &queue->capacity, queue->count,
                       sizeof(Queued))) {
        return false;
    }
    Record *copy = malloc(sizeof(*copy) + record->chain.size +
                          record->stack.size + record->body.size);
    if (copy == NULL) {
        return false;
    }
    uint8_t *out = (uint8_t *)(copy + 1);
    *copy = *record;
    copy->chain = move_bytes(record->chain, &out);
    copy->stack = move_bytes(record->stack, &out);
    copy->body = move_bytes(record->body, &out);
    queue->items[queue->count++] =
        (Queued){record->time, queue->serial++, copy};
    return true;
}

FeedResult
queue_feed(Queue *queue, const Formats *formats, Bytes input, size_t *taken)
{
    struct perf_event_header header;
    queue->latest = 0;
    for (*taken = 0; input.size - *taken >= sizeof(header);
         *taken += header.size) {
        const uint8_t *start = input.data + *taken;
        memcpy(&header, start, sizeof(header));
        if (header.size < sizeof(header) || header.type == 0) {
            return FEED_DAMAGED;
        }
        if (header.size > input.size - *taken ||
            header.type >= FIRST_USER_RECORD) {
            break;
        }
        Record record;
        if (!record_decode(formats, (Bytes){start, header.size}, &record)) {
            return FEED_DAMAGED;
        }
        if (!push(queue, &record)) {
            return FEED_NO_MEMORY;
        }
        if (record.time > queue->latest) {
            queue->latest = record.time;
        }
    }
    return FEED_OK;
}

static int
compare(const void *first, const void *second)
{
    const Queued *a = first;
    const Queued *b = second;
    if (a->time != b->time) {
        return a->time < b->time ? -1 : 1;
    }
    return (a->serial > b->serial) - (a->serial < b->serial);
}

bool
queue_release(Queue *queue, uint64_t until, RecordHandler handle,
              void *context)
{
    if (queue->count == 0) {
        return true;
    }
    qsort(queue->items, queue->count, sizeof(Queued), compare);
    size_t done = 0;
    bool ok = true;
    for (; ok && done < queue->count && queue->items[done].time <= until;
         done++) {
        ok = handle(context, queue->items[done].record);
        free(queue->items[done].record);
    }
    queue->count -= done;
    memmove(queue->items, queue->items + done, queue->count * sizeof(Queued));
    return ok;
}

void
queue_clear(Queue *queue)
{
    for (size_t i = 0; i < queue->count; i++) {
        free(queue->items[i].record);
    }
    free(queue->items);
    *queue = (Queue){0};
}
