#include <assert.h>
#include <roundpen_test.h>
#include <stdio.h>
#include <string.h>

int main(void) {
    rp_test_notify("after-episode", RP_JSON({"reward" : 1}));
    rp_test_notify("after-episode", RP_JSON({"reward" : 0}));
    rp_test_notify("after-step", RP_JSON({"step" : 1, "metrics" : {}}));

    assert(strstr(rp_test_log(), "2 episodes"));
    assert(rp_test_metric("episodes")->number == 2);
    puts("ok");
}
