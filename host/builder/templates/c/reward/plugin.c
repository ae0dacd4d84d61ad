#include <roundpen.h>
#include <string.h>

static rp_grade score(const rp_rollout *rollout) {
    const char *reply = rp_trim(rollout->last_answer);
    const char *answer = rp_trim(rp_show(rp_get(rollout->context.task, "answer")));
    if (rp_as_bool(rp_get(rollout->context.settings, "ignore_case"))) {
        reply = rp_lower(reply);
        answer = rp_lower(answer);
    }
    return rp_correct(!strcmp(reply, answer));
}

const rp_plugin plugin = {
    .description = "Pays for a reply that is exactly the answer",
    .settings = RP_FIELDS({"ignore_case", RP_BOOL, "Whether A equals a", .fallback = "true"}),
    .task = RP_FIELDS({"answer", RP_STRING | RP_NUMBER, "The right reply"}),
    .score = score,
};
