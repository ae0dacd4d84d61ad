#include "convert.h"

static wit_string give_text(const char *text) {
    rp_bytes bytes = rp_utf8(text);
    return (wit_string){(uint8_t *)bytes.data, bytes.length};
}

static wit_bytes give_bytes(rp_bytes bytes) {
    return (wit_bytes){(uint8_t *)bytes.data, bytes.length};
}

static wit_string give_json(const rp_json *value) {
    char *text = rp_dump(value);
    return (wit_string){(uint8_t *)text, strlen(text)};
}

static wit_string give_object(const rp_json *object) {
    return give_json(rp_is(object, RP_NULL) ? rp_object() : object);
}

static wit_part give_part(rp_part part) {
    wit_part wit = {.tag = (uint8_t)part.kind};
    switch (part.kind) {
    case RP_TEXT:
        wit.val.text = give_text(part.text);
        break;
    case RP_IMAGE:
        wit.val.image.media_type = give_text(part.media_type);
        wit.val.image.bytes = give_bytes(part.bytes);
        break;
    case RP_TOOL_CALL:
        wit.val.tool_call.id = give_text(part.id);
        wit.val.tool_call.name = give_text(part.name);
        wit.val.tool_call.arguments = give_object(part.value);
        wit.val.tool_call.problem.is_some = part.problem;
        wit.val.tool_call.problem.val = give_text(part.problem);
        break;
    case RP_OTHER:
        wit.val.other = give_object(part.value);
        break;
    }
    return wit;
}

static wit_message give_message(rp_message message) {
    rp_part text = {.text = message.text};
    const rp_part *given = message.part_count ? message.parts : &text;
    size_t count = message.part_count ? message.part_count : 1;
    wit_part *parts = rpi_array(count, sizeof *parts);
    for (size_t i = 0; i < count; i++) parts[i] = give_part(given[i]);
    return (wit_message){
        .role = give_text(message.role ? message.role : "user"),
        .content = {parts, count},
        .extra = give_object(message.extra),
    };
}

static wit_turn give_turn(rp_turn turn) {
    wit_message *messages = rpi_array(turn.message_count, sizeof *messages);
    for (size_t i = 0; i < turn.message_count; i++) messages[i] = give_message(turn.messages[i]);
    wit_string *tools = rpi_array(rp_count(turn.tools), sizeof *tools);
    for (size_t i = 0; i < rp_count(turn.tools); i++) tools[i] = give_json(rp_at(turn.tools, i));
    return (wit_turn){
        .messages = {messages, turn.message_count},
        .restart = turn.restart,
        .tools = {tools, rp_count(turn.tools)},
        .sampling = give_object(turn.sampling),
        .extra = give_object(turn.extra),
    };
}

static wit_measure give_measure(rp_metric metric) {
    // The three kinds of number share their place in the union.
    wit_measure wit = {.tag = (uint8_t)metric.measure, .val.mean = metric.number};
    if (metric.measure == RP_DISTINCT) wit.val.distinct = give_text(rp_show(metric.value));
    if (metric.measure == RP_ROW) wit.val.row = give_json(metric.value);
    return wit;
}
