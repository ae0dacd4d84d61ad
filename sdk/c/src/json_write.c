// Writes JSON text.

#include "internal.h"

static void write_word(rpi_buffer *out, const char *word) {
    rpi_append(out, word, strlen(word));
}

bool rpi_needs_escape(const char *at) {
    bool is_zero = at[0] == '\xC0' && at[1] == '\x80';
    return (unsigned char)*at < ' ' || *at == '"' || *at == '\\' || is_zero;
}

static void write_string(rpi_buffer *out, const char *at) {
    static const char MEANINGS[] = "\"\\\b\f\n\r\t", LETTERS[] = "\"\\bfnrt";
    write_word(out, "\"");
    for (;; at++) {
        const char *start = at;
        while (!rpi_needs_escape(at)) at++;
        rpi_append_valid(out, start, (size_t)(at - start), true);
        if (!*at) break;
        const char *meaning = strchr(MEANINGS, *at);
        if (meaning) {
            rpi_append(out, (char[]){'\\', LETTERS[meaning - MEANINGS]}, 2);
            continue;
        }
        int code = *at;
        if (*at == '\xC0') {
            code = 0;
            at++;
        }
        write_word(out, "\\u00");
        rpi_append(out, (char[]){"01"[code >> 4], "0123456789abcdef"[code & 15]}, 2);
    }
    write_word(out, "\"");
}

static void write_value(rpi_buffer *out, const rp_json *value, int depth) {
    if (rp_is(value, RP_NULL)) {
        write_word(out, "null");
    } else if (rp_is(value, RP_BOOL)) {
        write_word(out, rp_as_bool(value) ? "true" : "false");
    } else if (rp_is(value, RP_NUMBER)) {
        write_word(out, rpi_digits(value));
    } else if (rp_is(value, RP_STRING)) {
        write_string(out, rp_as_string(value));
    } else if (depth == RPI_MAX_DEPTH) {
        rp_abort_at("rp_dump", "a value holds itself, or is over %d levels deep", RPI_MAX_DEPTH);
    } else {
        bool is_object = rp_is(value, RP_OBJECT);
        write_word(out, is_object ? "{" : "[");
        for (size_t i = 0; i < rp_count(value); i++) {
            if (i) write_word(out, ",");
            if (is_object) {
                write_string(out, rp_key_at(value, i));
                write_word(out, ":");
            }
            write_value(out, rp_at(value, i), depth + 1);
        }
        write_word(out, is_object ? "}" : "]");
    }
}

char *rp_dump(const rp_json *value) {
    rpi_buffer out = {0};
    write_value(&out, value, 0);
    return rpi_finish(&out);
}

const char *rp_show(const rp_json *value) {
    return rp_is(value, RP_STRING) ? rp_as_string(value) : rp_dump(value);
}
