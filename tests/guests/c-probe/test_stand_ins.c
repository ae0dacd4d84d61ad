// A native test of the plugin `tricks`, whose host is played by stand-ins.

#include <assert.h>
#include <roundpen_test.h>
#include <string.h>

static const char *judge(const char *model, rp_turn prompt) {
    return rp_format("%s was asked: %s", model, prompt.messages[0].text);
}

static rp_response service(rp_request request) {
    return (rp_response){.status = strcmp(request.method, "GET") ? 405 : 204};
}

static const char *got(const char *reply) {
    rp_test_step(reply);
    return rp_show(rp_get(rp_test_close(), "got"));
}

int main(void) {
    assert(rp_count(rp_test_reset(NULL).tools) == 3);
    rp_transition answered = rp_test_call("divide", RP_JSON({"a" : 1, "b" : 0}));
    assert(!strcmp(answered.next.messages[0].text, "error: division by zero"));

    assert(!rp_as_bool(rp_get(rp_test_step("free").next.sampling, "grammar")));

    rp_test_step("llm");
    assert(rp_recover()->kind == RP_UNAVAILABLE);

    rp_test_host = (rp_stand_ins){.llm = judge, .http = service};
    assert(!strcmp(got("llm"), "judge was asked: Is this right?"));
    assert(!strcmp(got("http"), "204"));

    // This fault is not taken, which must fail the test.
    rp_test_step("read");
}
