/* A first profile: cc first.c $(pkg-config --cflags --libs vmprof) && vmprof record -- ./a.out */
#include <vmprof.h>

static vmprof_code fib;

static long interpret(vmprof_code code, long n) {
    vmprof_entry entry;
    vmprof_enter(&entry, code);
    vmprof_set_line(&entry, 2);
    long result = n < 2 ? n : interpret(fib, n - 1) + interpret(fib, n - 2);
    vmprof_leave(&entry);
    return result;
}

int main(void) {
    vmprof_register_code(&(vmprof_code_info){"mylang", "fib", "fib.my", 1}, &fib);
    return interpret(fib, 37) != 24157817;
}
