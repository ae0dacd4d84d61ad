// The host's imports in a native test, where stand-ins answer.

#include "../roundpen_test.h"
#include "../src/internal.h"

const char rpi_folder_name[] = "test";
rp_stand_ins rp_test_host;

static rpi_buffer logged_lines;
static rp_grade logged_metrics;
static const char **llm_replies;
static uint32_t llm_calls;

void rpi_out_of_memory(void) {
    fputs("out of memory\n", stderr);
    abort();
}

void rpi_write_log(rp_level level, const char *text) {
    if (level != RP_DEBUG) fprintf(stderr, "%s\n", text);
    rpi_append(&logged_lines, text, strlen(text));
    rpi_append(&logged_lines, "\n", 1);
}

const char *rp_test_log(void) {
    return rpi_copy(logged_lines.data, logged_lines.length);
}

void rp_log_metric(rp_metric metric) {
    rp_add_metric(&logged_metrics, metric);
}

const rp_metric *rp_test_metric(const char *name) {
    for (size_t i = logged_metrics.metric_count; i-- > 0;) {
        if (!strcmp(logged_metrics.metrics[i].name, name)) return &logged_metrics.metrics[i];
    }
    return NULL;
}

static bool can_answer(bool is_set, const char *name) {
    if (!is_set) rp_fail(RP_UNAVAILABLE, "a native test has no host; set rp_test_host.%s", name);
    return !rp_failed();
}

#define HAS_STAND_IN(name) can_answer(rp_test_host.name, #name)

rp_bytes rp_read(const char *folder, const char *path) {
    return HAS_STAND_IN(read) ? rp_test_host.read(folder, path) : rp_utf8("");
}

rp_bytes rp_read_part(const char *folder, const char *path, uint64_t offset, uint32_t length) {
    rp_bytes whole = rp_read(folder, path);
    if (offset >= whole.length) return rp_utf8("");
    size_t rest = whole.length - (size_t)offset, taken = length < rest ? length : rest;
    return (rp_bytes){rpi_copy(whole.data + offset, taken), taken};
}

const rp_json *rp_entries(const char *folder, const char *path) {
    return HAS_STAND_IN(entries) ? rp_test_host.entries(folder, path) : rp_list();
}

rp_output rp_code_run(const char *source, rp_bytes input, const rp_json *options) {
    if (HAS_STAND_IN(code_run)) return rp_test_host.code_run(source, input, options);
    return (rp_output){.exit_code = -1, .out = rp_utf8(""), .err = rp_utf8("")};
}

// Checking the tests needs an interpreter, which a native test lacks.
void rp_code_prepare(const rp_json *tests, const rp_json *options) {
    (void)tests, (void)options;
}

rp_report rp_code_check(const char *source, const rp_json *tests, const rp_json *options) {
    if (HAS_STAND_IN(code_check)) return rp_test_host.code_check(source, tests, options);
    return (rp_report){0};
}

uint32_t rp_llm_start(const char *model, rp_turn prompt) {
    if (!HAS_STAND_IN(llm)) return 0;
    const char *reply = rp_test_host.llm(model, prompt);
    llm_replies = rpi_grow(llm_replies, llm_calls, sizeof *llm_replies);
    llm_replies[llm_calls] = rpi_copy_text(reply ? reply : "");
    return llm_calls++;
}

rp_message rp_llm_wait(uint32_t call) {
    if (call >= llm_calls || !llm_replies[call]) {
        rp_fail(RP_REJECTED, "there is no call %u to wait for", (unsigned)call);
    }
    if (rp_failed()) return (rp_message){.role = "assistant", .text = ""};
    rp_message reply = {.role = "assistant", .text = llm_replies[call]};
    reply.extra = rp_object_of({"finish", rp_string("stop")});
    llm_replies[call] = NULL;
    return reply;
}

rp_response rp_http_send(rp_request request) {
    if (!request.method) request.method = "GET";
    if (!request.path) request.path = "/";
    return HAS_STAND_IN(http) ? rp_test_host.http(request) : (rp_response){.body = rp_utf8("")};
}

void rp_http_pause(uint32_t ms) {
    (void)ms;
}
