#include <assert.h>
#include <roundpen_test.h>
#include <stdio.h>

int main(void) {
    const char *capital = RP_JSON({"answer" : "Paris"});
    assert(rp_test_score(capital, " paris\n", NULL).value == 1);
    assert(rp_test_score(capital, "Paris or Rome", NULL).value == 0);
    assert(rp_test_score(RP_JSON({"answer" : 42}), "42", NULL).value == 1);

    rp_test_settings(RP_JSON({"ignore_case" : false}));
    assert(rp_test_score(capital, "paris", NULL).value == 0);
    puts("ok");
}
