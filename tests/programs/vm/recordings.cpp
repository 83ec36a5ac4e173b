// Records twice from C++, with code that is registered and retired before and meanwhile.
#include <cstdio>
#include <ctime>
#include <string>

#include <vmprof.h>

struct Call {
    explicit Call(vmprof_code code) {
        vmprof_enter(&entry, code);
    }
    ~Call() {
        vmprof_leave(&entry);
    }
    vmprof_entry entry;
};

static vmprof_code define(const std::string &name) {
    vmprof_code_info info = {"toy", name.c_str(), "a:b.toy", 1, nullptr, 0};
    vmprof_code code = 0;
    vmprof_register_code(&info, &code);
    return code;
}

static void run(vmprof_code code) {
    try {
        Call call(code);
        for (clock_t end = clock() + CLOCKS_PER_SEC / 8; clock() < end;) {
        }
        throw 0;
    } catch (int) {
    }
}

int main() {
    vmprof_code before = define("before");
    std::printf("%d ", vmprof_disable());
    std::printf("%d ", vmprof_start_sampling());
    std::printf("%d ", vmprof_enable("first.vmprof", 0.001, 0));
    std::printf("%d ", vmprof_enable("never.vmprof", 0.001, 0));
    vmprof_code during = define("a:b\nc"), retired = define("retired");
    run(before);
    run(retired);
    vmprof_retire_code(retired);
    vmprof_stop_sampling();
    run(define("paused"));
    vmprof_start_sampling();
    std::printf("%d ", vmprof_disable());
    std::printf("%d ", vmprof_enable("second.prof", 0.001, 0));
    run(before);
    run(during);
    std::printf("%d\n", vmprof_disable());
}
