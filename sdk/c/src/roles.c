// Calls the author's functions, in the same way under the host and in a native test.

#include "internal.h"

bool rpi_need(const char *role) {
    if (!rpi_serves(role)) rp_fail(RP_BAD_SETTINGS, "this plugin lacks the role `%s`", role);
    return !rp_failed();
}

void rpi_validate(const char *role, const rp_json *settings, const rp_json *task) {
    if (!rpi_need(role)) return;
    if (!task && plugin.check_settings) plugin.check_settings(settings);
    if (task && plugin.check_task) {
        plugin.check_task(settings, rpi_with_fallbacks(task, plugin.task));
    }
}

static void begin_episode(rp_context *context) {
    context->task = rpi_with_fallbacks(context->task, plugin.task);
    // Unseeded, `rand` would give every episode the same numbers.
    uint64_t state = context->seed;
    srand((unsigned)rp_random(&state, 0));
}

static rp_turn with_tools(rp_turn turn) {
    if (!turn.tools && plugin.tools) turn.tools = rpi_tool_schemas();
    return turn;
}

rp_turn rpi_reset(const rp_context *given) {
    if (!rpi_need("environment")) return (rp_turn){0};
    // The author may keep this pointer for the episode.
    rp_context *context = memcpy(rp_alloc(sizeof *context), given, sizeof *context);
    begin_episode(context);
    return with_tools(plugin.reset(context));
}

static rp_result call_tool(const rp_part *call) {
    if (call->problem) return (rp_result){.error = call->problem};
    for (const rp_tool *tool = plugin.tools; tool->name; tool++) {
        if (strcmp(tool->name, call->name)) continue;
        return tool->call(rpi_with_fallbacks(call->value, tool->parameters));
    }
    return (rp_result){.error = rp_format("there is no tool `%s`", call->name)};
}

static rp_message tool_message(const rp_part *call, rp_result result) {
    rp_json *extra =
        rp_object_of({"tool_call_id", rp_string(call->id)}, {"name", rp_string(call->name)});
    if (result.error) rp_put(extra, "is_error", rp_bool(true));
    const char *text = result.done && !result.value ? "" : rp_show(result.value);
    if (result.error) text = rp_format("error: %s", result.error);
    return (rp_message){.role = "tool", .text = text, .extra = extra};
}

// The transition has no messages if the reply has no calls.
static rp_transition answer_calls(const rp_message *message) {
    rp_message *answers = rpi_array(message->part_count, sizeof *answers);
    rp_transition transition = {.next.messages = answers};
    for (size_t i = 0; i < message->part_count && !transition.done && !rp_failed(); i++) {
        const rp_part *part = &message->parts[i];
        if (part->kind != RP_TOOL_CALL) continue;
        rp_result result = call_tool(part);
        answers[transition.next.message_count++] = tool_message(part, result);
        transition.done = result.done;
        transition.reward += result.reward;
    }
    return transition;
}

rp_transition rpi_step(const rp_reply *given) {
    if (plugin.tools) {
        rp_transition answers = answer_calls(&given->message);
        if (answers.next.message_count) return answers;
    }
    if (!plugin.step) return (rp_transition){.done = true};
    rp_transition transition = plugin.step(memcpy(rp_alloc(sizeof *given), given, sizeof *given));
    if (transition.next.restart) transition.next = with_tools(transition.next);
    return transition;
}

rp_grade rpi_score(const rp_rollout *given) {
    if (!rpi_need("reward")) return (rp_grade){0};
    rp_rollout rollout = *given;
    rollout.last_reply = rollout.turn_count ? rollout.turns[rollout.turn_count - 1].reply.text : "";
    rollout.last_answer =
        rollout.turn_count ? rollout.turns[rollout.turn_count - 1].reply.answer : "";
    begin_episode(&rollout.context);
    return plugin.score(&rollout);
}
