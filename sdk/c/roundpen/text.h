// Memory and text.
//
// Text is UTF-8 in a plain C string. The character U+0000 is held as the bytes C0 80, so that a
// reply cannot hide its end from `strcmp`. On the way out, bytes that are not UTF-8 become U+FFFD.

#ifndef ROUNDPEN_TEXT_H
#define ROUNDPEN_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RP_PRINTF(place) __attribute__((format(printf, place, place + 1)))

// Any bytes. Those from the SDK are followed by a zero that `length` does not count.
typedef struct {
    const char *data;
    size_t length;
} rp_bytes;

// Zeroed memory. Never NULL: running out of it ends the episode.
void *rp_alloc(size_t size);

// As `sprintf`, into memory of the right size.
char *rp_format(const char *format, ...) RP_PRINTF(1);

// Text from `length` bytes, which may hold zeros. It also copies a piece of a text.
char *rp_text(const char *data, size_t length);

// The UTF-8 bytes of a text.
rp_bytes rp_utf8(const char *text);

// A copy without white space, Unicode's included, at either end.
char *rp_trim(const char *text);

// A copy in lower case, by the C library's `towlower`.
char *rp_lower(const char *text);

// The next number below `bound`, or any number if that is 0. `state` starts as a seed.
uint64_t rp_random(uint64_t *state, uint64_t bound);

#endif
