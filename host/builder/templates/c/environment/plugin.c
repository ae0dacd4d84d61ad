#include <roundpen.h>
#include <string.h>

// An instance plays one episode, so its state is plain statics.
static int64_t secret;

// With so few tasks, none is held out.
static uint64_t count_tasks(const rp_json *settings, rp_split split) {
    return split == RP_TRAIN ? 9 : 0;
}

static const rp_json *make_task(const rp_json *settings, rp_split split, uint64_t index) {
    return rp_uint(index + 1);
}

static rp_turn reset(const rp_context *context) {
    secret = rp_as_int(context->task);
    return rp_user("Guess my number from 1 to 9. Reply with one digit.");
}

static rp_transition step(const rp_reply *reply) {
    const char *digit = strpbrk(reply->answer, "0123456789");
    if (!digit) return (rp_transition){.next = rp_user("Reply with one digit."), .reward = -0.1};
    int guess = *digit - '0';
    if (guess == secret) return (rp_transition){.done = true, .reward = 1};
    return (rp_transition){.next = rp_user(guess < secret ? "Higher." : "Lower."), .reward = -0.1};
}

const rp_plugin plugin = {
    .description = "Guess a number from 1 to 9, with hints",
    .task_schema = RP_JSON({"type" : "integer", "minimum" : 1, "maximum" : 9}),
    .count_tasks = count_tasks,
    .make_task = make_task,
    .reset = reset,
    .step = step,
    .min_step_reward = -0.1,
};
