#include <assert.h>
#include <roundpen_test.h>
#include <stdio.h>
#include <string.h>

int main(void) {
    rp_parsed last = rp_test_parse("<answer>1</answer>, or rather <answer>2</answer>");
    assert(!strcmp(rp_as_string(rp_get(last.action, "answer")), "2"));

    assert(rp_test_parse("2").feedback);

    rp_test_settings(RP_JSON({"tag" : "final"}));
    assert(rp_test_parse("<final>2</final>").action);
    puts("ok");
}
