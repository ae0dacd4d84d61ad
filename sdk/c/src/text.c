#include <wctype.h>

#include "internal.h"

enum { REPLACEMENT = 0xFFFD };

void rpi_append(rpi_buffer *buffer, const char *data, size_t length) {
    if (!length) return;
    if (length > buffer->capacity - buffer->length) {
        if (length > SIZE_MAX / 2 - buffer->length) rpi_out_of_memory();
        size_t needed = buffer->length + length, doubled = 2 * buffer->length + 64;
        buffer->capacity = needed > doubled ? needed : doubled;
        buffer->data = realloc(buffer->data, buffer->capacity);
        if (!buffer->data) rpi_out_of_memory();
    }
    memcpy(buffer->data + buffer->length, data, length);
    buffer->length += length;
}

void rpi_append_character(rpi_buffer *buffer, uint32_t character) {
    static const unsigned char LEADS[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t length = character > 0xFFFF ? 4 : character > 0x7FF ? 3 : 2;
    if (character > 0 && character < 0x80) length = 1;
    char bytes[4];
    for (size_t i = length - 1; i > 0; i--, character >>= 6) {
        bytes[i] = (char)(0x80 | (character & 0x3F));
    }
    bytes[0] = (char)(LEADS[length] | character);
    rpi_append(buffer, bytes, length);
}

char *rpi_finish(rpi_buffer *buffer) {
    char *text = rpi_copy(buffer->data, buffer->length);
    free(buffer->data);
    *buffer = (rpi_buffer){0};
    return text;
}

// Reads one character. Of a bad sequence it takes the longest start that could have been good.
static uint32_t next_character(const char **at, const char *end) {
    unsigned char lead = (unsigned char)*(*at)++;
    if (lead < 0x80) return lead;
    if (lead == 0xC0 && *at < end && (unsigned char)**at == 0x80) {
        ++*at;
        return 0;
    }
    if (lead < 0xC2 || lead > 0xF4) return REPLACEMENT;
    int missing = 1 + (lead >= 0xE0) + (lead >= 0xF0);
    // These bounds refuse overlong forms, surrogates, and all past U+10FFFF.
    unsigned least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    uint32_t character = lead & (0x3F >> missing);
    for (; missing; missing--, least = 0x80, most = 0xBF) {
        unsigned byte = *at < end ? (unsigned char)**at : 0;
        if (byte < least || byte > most) return REPLACEMENT;
        character = character << 6 | (byte & 0x3F);
        ++*at;
    }
    return character;
}

void rpi_append_valid(rpi_buffer *buffer, const char *data, size_t length, bool as_text) {
    if (!length) return;
    const char *at = data, *end = data + length, *good = data;
    while (at < end) {
        if ((signed char)*at > 0) {
            at++;
            continue;
        }
        const char *start = at;
        uint32_t character = next_character(&at, end);
        if (character && character != REPLACEMENT) continue;
        rpi_append(buffer, good, (size_t)(start - good));
        good = at;
        if (character || as_text) {
            rpi_append_character(buffer, character);
        } else {
            rpi_append(buffer, "", 1);
        }
    }
    rpi_append(buffer, good, (size_t)(end - good));
}

char *rpi_copy(const char *data, size_t length) {
    char *copy = rp_alloc(length + 1);
    return length ? memcpy(copy, data, length) : copy;
}

char *rpi_copy_text(const char *text) {
    return text ? rpi_copy(text, strlen(text)) : NULL;
}

char *rpi_format(const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0) rp_abort_at("rp_format", "cannot format \"%s\"", format);
    char *text = rp_alloc((size_t)length + 1);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *rp_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = rpi_format(format, arguments);
    va_end(arguments);
    return text;
}

char *rp_text(const char *data, size_t length) {
    rpi_buffer text = {0};
    rpi_append_valid(&text, data, length, true);
    return rpi_finish(&text);
}

rp_bytes rp_utf8(const char *text) {
    rpi_buffer bytes = {0};
    rpi_append_valid(&bytes, text, text ? strlen(text) : 0, false);
    size_t length = bytes.length;
    return (rp_bytes){rpi_finish(&bytes), length};
}

static bool is_white(uint32_t c) {
    return (c >= 9 && c <= 13) || c == ' ' || c == 0x85 || c == 0xA0 || c == 0x1680 ||
           (c >= 0x2000 && c <= 0x200A) || c == 0x2028 || c == 0x2029 || c == 0x202F ||
           c == 0x205F || c == 0x3000;
}

char *rp_trim(const char *text) {
    const char *first = NULL, *last = text, *end = text + strlen(text);
    for (const char *at = text; at < end;) {
        const char *start = at;
        if (is_white(next_character(&at, end))) continue;
        if (!first) first = start;
        last = at;
    }
    return rpi_copy(first, first ? (size_t)(last - first) : 0);
}

char *rp_lower(const char *text) {
    rpi_buffer lower = {0};
    for (const char *end = text + strlen(text); text < end;) {
        rpi_append_character(&lower, (uint32_t)towlower((wint_t)next_character(&text, end)));
    }
    return rpi_finish(&lower);
}
