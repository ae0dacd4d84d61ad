// Uses the corners of the C SDK. The task's `do` names what a step does.

#include <assert.h>
#include <roundpen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const rp_context *episode;
static const rp_json *state;

static bool asked(const char *name) {
    return !strcmp(rp_as_string(rp_get(episode->task, "do")), name);
}

static rp_turn reset(const rp_context *context) {
    episode = context;
    return rp_user("go");
}

static void break_down(const char *reply) {
    if (asked("assert")) assert(!strcmp(reply, "right"));
    if (asked("trap")) __builtin_trap();
    if (asked("wild")) *(volatile char *)(uintptr_t)0xF0000000 = 1;
    if (asked("type")) rp_as_int(rp_get(episode->task, "do"));
    if (asked("exit")) exit(3);
    if (asked("huge")) rp_alloc(SIZE_MAX - 1);
    if (asked("outage")) {
        rp_fail(RP_UNAVAILABLE, "down for %d minutes", 5);
        rp_as_int(rp_get(rp_parse(rp_llm_ask("judge", reply)), "score"));
    }
}

static rp_transition step(const rp_reply *reply) {
    break_down(reply->text);
    if (asked("echo")) {
        state = rp_object_of({"task", episode->task}, {"text", rp_string(reply->text)},
                             {"action", reply->action}, {"seed", rp_uint(episode->seed)},
                             {"is_ok", rp_bool(!strcmp(reply->text, "ok"))},
                             {"settings", episode->settings});
    }
    if (asked("garble")) {
        state = rp_object_of({"\xFF", rp_string("caf\xC3")});
        rp_log(RP_WARN, "logged \xFE");
        printf("printed \xFD");
        return (rp_transition){.next = rp_user("a\xED\xA0\x80z"), .done = true};
    }
    if (asked("recover")) {
        rp_read("absent", "file");
        state = rp_string(rp_recover()->message);
    }
    if (asked("part")) state = rp_string(rp_read_part("notes", "note.txt", 2, 3).data);
    if (asked("restart") && !strcmp(reply->text, "again")) {
        rp_turn turn = {.restart = true, .extra = rp_object_of({"round", rp_int(2)})};
        rp_add_message(&turn, (rp_message){.role = "system", .text = "rules"});
        rp_add_message(&turn, (rp_message){.text = "anew"});
        return (rp_transition){.next = turn};
    }
    return (rp_transition){.done = true};
}

static const rp_json *finish(const char *reason) {
    return state;
}

static rp_result repeat(const rp_json *arguments) {
    rp_json *list = rp_list();
    for (int64_t left = rp_as_int(rp_get(arguments, "times")); left > 0; left--) {
        rp_push(list, rp_get(arguments, "word"));
    }
    return (rp_result){.value = list};
}

// It takes far more memory over an episode than the tests allow at once.
static rp_parsed parse(const rp_json *settings, const char *text) {
    memset(rp_alloc(16 << 20), 1, 16 << 20);
    if (!strcmp(text, "again")) return (rp_parsed){.feedback = "not JSON"};
    const rp_json *action = rp_parse(text);
    return (rp_parsed){.action = action ? action : rp_string(text)};
}

static rp_range range(const rp_json *settings) {
    return (rp_range){-1, 5};
}

static rp_grade score(const rp_rollout *rollout) {
    const rp_turn *last = &rollout->turns[rollout->turn_count - 1].turn;
    rp_grade grade = {.value = (double)rollout->turn_count, .detail = last->extra};
    rp_add_metric(&grade, (rp_metric){"messages", (double)last->message_count, RP_SUM});
    rp_add_metric(&grade, (rp_metric){"said", 0, RP_DISTINCT, rp_string(rollout->last_reply)});
    rp_add_metric(&grade, (rp_metric){"row", 0, RP_ROW, rp_list_of(rp_int(1), NULL)});
    return grade;
}

const rp_plugin plugin = {
    .settings = RP_FIELDS({"level", RP_INTEGER, .fallback = "3"}),
    .task = RP_FIELDS({"do", RP_STRING}),
    .reset = reset,
    .step = step,
    .close = finish,
    .step_rewards = true,
    .tools =
        RP_TOOLS({"repeat", "Repeats a word.",
                  RP_FIELDS({"word", RP_STRING}, {"times", RP_INTEGER, .fallback = "2"}), repeat}),
    .parse = parse,
    .range = range,
    .score = score,
};
