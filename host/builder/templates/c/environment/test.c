#include <assert.h>
#include <roundpen_test.h>
#include <stdio.h>
#include <string.h>

int main(void) {
    rp_test_reset("7");

    rp_transition miss = rp_test_step("5");
    assert(!miss.done && !strcmp(miss.next.messages[0].text, "Higher."));

    rp_transition hit = rp_test_step("It is 7.");
    assert(hit.done && hit.reward == 1);
    puts("ok");
}
