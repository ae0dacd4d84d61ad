// Reads JSON text, strictly by RFC 8259. Each reader moves `*at` past what it has read, and returns
// NULL or false if that is not JSON.

#include "internal.h"

static bool skip_word(const char **at, const char *word) {
    size_t length = strlen(word);
    if (strncmp(*at, word, length)) return false;
    *at += length;
    return true;
}

static void skip_space(const char **at) {
    while (**at == ' ' || **at == '\n' || **at == '\r' || **at == '\t') ++*at;
}

static bool skip_mark(const char **at, char mark) {
    if (**at != mark) return false;
    ++*at;
    return true;
}

static bool skip_punctuation(const char **at, char mark) {
    skip_space(at);
    return skip_mark(at, mark);
}

static bool skip_digits(const char **at) {
    const char *start = *at;
    while (**at >= '0' && **at <= '9') ++*at;
    return *at > start;
}

static rp_json *read_number(const char **at) {
    const char *start = *at;
    skip_mark(at, '-');
    if (!skip_mark(at, '0') && !skip_digits(at)) return NULL;
    if (skip_mark(at, '.') && !skip_digits(at)) return NULL;
    if (skip_mark(at, 'e') || skip_mark(at, 'E')) {
        if (!skip_mark(at, '+')) skip_mark(at, '-');
        if (!skip_digits(at)) return NULL;
    }
    return rpi_number(rpi_copy(start, (size_t)(*at - start)));
}

// Reads `\uXXXX`, and moves only if that is there.
static bool read_unit(const char **at, uint32_t *unit) {
    char hex[5] = {0};
    if (strncmp(*at, "\\u", 2)) return false;
    for (int i = 0; i < 4; i++) {
        hex[i] = (*at)[2 + i];
        if (!hex[i] || !strchr("0123456789abcdefABCDEF", hex[i])) return false;
    }
    *unit = (uint32_t)strtoul(hex, NULL, 16);
    *at += 6;
    return true;
}

static bool read_escape(const char **at, rpi_buffer *text) {
    static const char LETTERS[] = "\"\\/bfnrt", MEANINGS[] = "\"\\/\b\f\n\r\t";
    const char *letter = (*at)[1] ? strchr(LETTERS, (*at)[1]) : NULL;
    if (letter) {
        rpi_append(text, &MEANINGS[letter - LETTERS], 1);
        *at += 2;
        return true;
    }
    uint32_t unit, low;
    if (!read_unit(at, &unit)) return false;
    const char *ahead = *at;
    if (unit >> 10 == 0xD800 >> 10 && read_unit(&ahead, &low) && low >> 10 == 0xDC00 >> 10) {
        unit = 0x10000 + ((unit & 0x3FF) << 10 | (low & 0x3FF));
        *at = ahead;
    }
    rpi_append_character(text, unit >= 0xD800 && unit <= 0xDFFF ? 0xFFFD : unit);
    return true;
}

static char *read_string(const char **at) {
    if (!skip_punctuation(at, '"')) return NULL;
    rpi_buffer text = {0};
    do {
        const char *start = *at;
        while (!rpi_needs_escape(*at)) ++*at;
        rpi_append_valid(&text, start, (size_t)(*at - start), true);
    } while (**at == '\\' && read_escape(at, &text));
    char *whole = rpi_finish(&text);
    return skip_mark(at, '"') ? whole : NULL;
}

static rp_json *read_value(const char **at, int depth);

static rp_json *read_list(const char **at, int depth) {
    rp_json *list = rp_list();
    if (skip_punctuation(at, ']')) return list;
    do {
        const rp_json *item = read_value(at, depth);
        if (!item) return NULL;
        rp_push(list, item);
    } while (skip_punctuation(at, ','));
    return skip_mark(at, ']') ? list : NULL;
}

static rp_json *read_object(const char **at, int depth) {
    rp_json *object = rp_object();
    if (skip_punctuation(at, '}')) return object;
    do {
        const char *key = read_string(at);
        const rp_json *value = key && skip_punctuation(at, ':') ? read_value(at, depth) : NULL;
        if (!value) return NULL;
        rp_put(object, key, value);
    } while (skip_punctuation(at, ','));
    return skip_mark(at, '}') ? object : NULL;
}

static rp_json *read_value(const char **at, int depth) {
    skip_space(at);
    if (skip_mark(at, '[')) return depth < RPI_MAX_DEPTH ? read_list(at, depth + 1) : NULL;
    if (skip_mark(at, '{')) return depth < RPI_MAX_DEPTH ? read_object(at, depth + 1) : NULL;
    if (**at == '"') {
        const char *text = read_string(at);
        return text ? rpi_string(text) : NULL;
    }
    if (skip_word(at, "null")) return rp_null();
    if (skip_word(at, "true")) return rp_bool(true);
    if (skip_word(at, "false")) return rp_bool(false);
    return read_number(at);
}

rp_json *rp_parse(const char *text) {
    if (!text) return NULL;
    // Files are saved with a byte order mark often enough.
    skip_word(&text, "\xEF\xBB\xBF");
    rp_json *value = read_value(&text, 0);
    skip_space(&text);
    return *text ? NULL : value;
}

rp_json *rpi_parse_literal(const char *text, const char *what) {
    rp_json *value = rp_parse(text);
    if (!value) rp_abort_at(what, "this is not JSON, in which text needs quotes: %s", text);
    return value;
}
