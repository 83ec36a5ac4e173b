/* A library whose connect() only its version tells from the C library's. */
int connect(long, long, long);

#ifdef LIBRARY
int connect(long first, long second, long third) {
    return (int)(first + second + third);
}
#else
int printf(const char *, ...);

int main(void) {
    printf("%d\n", connect(-1, 40, 3));
}
#endif
