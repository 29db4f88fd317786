// Escapes and shortens names.

#include "pycore_perf_text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define ELLIPSIS "..."
#define ELLIPSIS_SIZE (sizeof(ELLIPSIS) - 1)
#define LONGEST_CHARACTER 6 // \uXXXX

static uint32_t
character_at(const _PyPerfText *text, size_t index)
{
    switch (text->width) {
    case 1:
        return ((const uint8_t *)text->data)[index];
    case 2:
        return ((const uint16_t *)text->data)[index];
    default:
        return ((const uint32_t *)text->data)[index];
    }
}

// Controls, whatever some reader takes for a line break, and surrogates,
// which have no UTF-8 form.
static bool
needs_escape(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x2028 || c == 0x2029 ||
           (c >= 0xd800 && c < 0xe000);
}

static size_t
encode(char *out, uint32_t c)
{
    if (needs_escape(c)) {
        size_t digits = c < 0x100 ? 2 : 4;
        out[0] = '\\';
        out[1] = c < 0x100 ? 'x' : 'u';
        for (size_t i = digits; i > 0; i--, c >>= 4) {
            out[1 + i] = "0123456789abcdef"[c & 0xf];
        }
        return 2 + digits;
    }
    if (c < 0x80) {
        out[0] = (char)c;
        return 1;
    }
    size_t size = 2 + (c >= 0x800) + (c >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, c >>= 6) {
        out[i] = (char)(0x80 | (c & 0x3f));
    }
    out[0] = (char)((0xf00 >> size) | c);
    return size;
}

// How many characters from one end of the text fit in `room` bytes.
static size_t
count_fitting(const _PyPerfText *text, size_t room, bool from_end)
{
    char scratch[LONGEST_CHARACTER];
    size_t count = 0;
    for (; count < text->length; count++) {
        size_t index = from_end ? text->length - 1 - count : count;
        size_t size = encode(scratch, character_at(text, index));
        if (size > room) {
            break;
        }
        room -= size;
    }
    return count;
}

static char *
write_range(char *out, const _PyPerfText *text, size_t start, size_t end)
{
    for (size_t i = start; i < end; i++) {
        out += encode(out, character_at(text, i));
    }
    return out;
}

// Nearly every name is. The loop has no exit, so that it is vectorised.
static bool
is_printable_ascii(const uint8_t *data, size_t length)
{
    uint8_t outside = 0;
    for (size_t i = 0; i < length; i++) {
        outside |= (uint8_t)(data[i] - ' ') > '~' - ' ';
    }
    return !outside;
}

char *
_PyPerfText_Write(char *out, const _PyPerfText *text, size_t limit)
{
    if (text->width == 1 && text->length <= limit &&
        is_printable_ascii(text->data, text->length)) {
        memcpy(out, text->data, text->length);
        return out + text->length;
    }
    if (count_fitting(text, limit, false) == text->length) {
        return write_range(out, text, 0, text->length);
    }
    size_t half = (limit - ELLIPSIS_SIZE) / 2;
    out = write_range(out, text, 0, count_fitting(text, half, false));
    memcpy(out, ELLIPSIS, ELLIPSIS_SIZE);
    size_t tail = text->length - count_fitting(text, half, true);
    return write_range(out + ELLIPSIS_SIZE, text, tail, text->length);
}
