// Calls the plugin as the host would, from a native test.

#include <locale.h>

#include "../roundpen_test.h"
#include "../src/internal.h"

static const rp_json *test_settings;

static void expect_no_fault(void) {
    const rp_fault *fault = rp_recover();
    if (fault) rp_abort_at("the plugin gave a fault", "%s", fault->message);
}

// WASI's C library knows the cases of all letters, and others only do in a UTF-8 locale.
__attribute__((constructor)) static void start_test(void) {
    if (!setlocale(LC_CTYPE, "C.UTF-8")) setlocale(LC_CTYPE, "en_US.UTF-8");
    atexit(expect_no_fault);
}

const rp_json *rp_test_settings(const char *text) {
    expect_no_fault();
    rpi_describe();
    const rp_json *given = rpi_parse_literal(text ? text : "{}", "rp_test_settings");
    test_settings = rpi_with_fallbacks(given, plugin.settings);
    if (plugin.check_settings) plugin.check_settings(test_settings);
    return test_settings;
}

static const rp_json *current_settings(void) {
    if (!test_settings) rp_test_settings(NULL);
    expect_no_fault();
    return test_settings;
}

static rp_context checked_context(const char *role, const char *task) {
    rp_context context = {.step = 1,
                          .split = "train",
                          .max_new_tokens = 512,
                          .models = rp_list(),
                          .services = rp_list()};
    context.settings = current_settings();
    context.task = rpi_parse_literal(task ? task : "{}", "the task");
    rpi_validate(role, context.settings, context.task);
    return context;
}

static rp_reply reply_with(const char *text, const rp_part *call) {
    rp_part *parts = rpi_array(2, sizeof *parts);
    parts[0].text = text = rp_text(text, strlen(text));
    if (call) parts[1] = *call;
    rp_message message = {"assistant", text, parts, call ? 2 : 1, rp_object()};
    return (rp_reply){.text = text, .message = message, .action = rp_string(text), .answer = text};
}

rp_turn rp_test_reset(const char *task) {
    rp_context context = checked_context("environment", task);
    return rpi_reset(&context);
}

rp_transition rp_test_step(const char *text) {
    expect_no_fault();
    rp_reply reply = reply_with(text, NULL);
    return rpi_step(&reply);
}

rp_transition rp_test_call(const char *tool, const char *arguments) {
    expect_no_fault();
    const rp_json *value = rpi_parse_literal(arguments ? arguments : "{}", "rp_test_call");
    rp_part call = {.kind = RP_TOOL_CALL, .id = "call", .name = tool, .value = value};
    rp_reply reply = reply_with("", &call);
    return rpi_step(&reply);
}

const rp_json *rp_test_close(void) {
    expect_no_fault();
    return plugin.close ? plugin.close("done") : NULL;
}

rp_parsed rp_test_parse(const char *text) {
    const rp_json *settings = current_settings();
    return rpi_need("parser") ? plugin.parse(settings, text) : (rp_parsed){0};
}

rp_grade rp_test_score(const char *task, const char *reply, const char *state) {
    rp_exchange exchange = {.reply = reply_with(reply, NULL)};
    rp_rollout rollout = {.context = checked_context("reward", task)};
    rollout.turns = &exchange;
    rollout.turn_count = 1;
    rollout.state = rpi_parse_literal(state ? state : "null", "the state");
    return rpi_score(&rollout);
}

void rp_test_notify(const char *event, const char *data) {
    const rp_json *settings = current_settings();
    rpi_handler handler = rpi_handler_of(event);
    if (!handler) rp_abort_at("rp_test_notify", "the plugin does not handle `%s`", event);
    handler(settings, rpi_parse_literal(data ? data : "{}", "rp_test_notify"));
}
