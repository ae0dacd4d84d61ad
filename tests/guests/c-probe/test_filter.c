// Puts each line of input, which is in hex, through one of the SDK's functions.

#include <roundpen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const rp_json *apply(const char *name, const char *text) {
    if (!strcmp(name, "text")) return rp_string(text);
    if (!strcmp(name, "trim")) return rp_string(rp_trim(text));
    if (!strcmp(name, "lower")) return rp_string(rp_lower(text));
    const rp_json *value = rp_parse(text);
    if (!value) return rp_string("refused");
    if (!strcmp(name, "double")) value = rp_number(rp_as_number(value));
    if (!strcmp(name, "uint")) value = rp_uint(rp_as_uint(value));
    if (!strcmp(name, "int")) value = rp_is(value, RP_INTEGER) ? rp_int(rp_as_int(value)) : NULL;
    return value;
}

static int digit(int hex) {
    return hex <= '9' ? hex - '0' : hex - 'a' + 10;
}

int main(int count, char **arguments) {
    static char line[16 << 20];
    size_t length = 0;
    for (int hex; (hex = getchar()) != EOF;) {
        if (hex != '\n') {
            line[length++] = (char)(digit(hex) * 16 + digit(getchar()));
            continue;
        }
        puts(rp_dump(apply(arguments[1], rp_text(line, length))));
        length = 0;
    }
}
