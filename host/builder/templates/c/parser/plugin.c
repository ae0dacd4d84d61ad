#include <roundpen.h>
#include <string.h>

static rp_parsed parse(const rp_json *settings, const char *text) {
    const char *tag = rp_as_string(rp_get(settings, "tag"));
    const char *open = rp_format("<%s>", tag), *close = rp_format("</%s>", tag);

    const char *opened = NULL, *start = NULL, *end = NULL;
    for (const char *at = strchr(text, '<'); at; at = strchr(at + 1, '<')) {
        if (!strncmp(at, open, strlen(open))) {
            opened = at + strlen(open);
        } else if (opened && !strncmp(at, close, strlen(close))) {
            start = opened;
            end = at;
            opened = NULL;
        }
    }
    if (!start) return (rp_parsed){.feedback = rp_format("Put your answer in %s%s.", open, close)};

    const char *answer = rp_trim(rp_text(start, end - start));
    return (rp_parsed){.action = rp_object_of({"answer", rp_string(answer)})};
}

const rp_plugin plugin = {
    .description = "Finds the answer between the last pair of tags",
    .settings = RP_FIELDS({"tag", RP_STRING, "The tag's name", .fallback = RP_JSON("answer")}),
    .parse = parse,
    .parse_answer = true,
};
