#include <fenv.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < 10; i++)
        usleep(5000);
    printf("%d\n", fetestexcept(FE_ALL_EXCEPT));
}
