/* A handler of the program's may jump away at any moment, as one for a timeout does. */
#include "testing.h"

#include <signal.h>
#include <sys/time.h>

#include "vmprof.h"

static sigjmp_buf start;
static volatile sig_atomic_t jumps;

static void jump(int signal) {
    (void)signal;
    jumps++;
    siglongjmp(start, 1);
}

static void a_jump_out_of_our_code_leaves_the_collector_free(void **state) {
    (void)state;
    assert_int_equal(vmprof_enable(FIXTURE_DIR "/jumps.vmprof", 0.001, 0), VMPROF_OK);
    if (!sigsetjmp(start, 1)) {
        signal(SIGALRM, jump);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    }
    while (jumps < 200) {
        vmprof_safe_point();
    }
    signal(SIGALRM, SIG_IGN);
    assert_int_equal(vmprof_disable(), VMPROF_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_jump_out_of_our_code_leaves_the_collector_free)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
