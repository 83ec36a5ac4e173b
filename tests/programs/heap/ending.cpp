// Ends with 32 MiB in a global, which a destructor then frees. Usage: ending return|exit
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

static std::vector<char> table;

extern "C" void keep() {
    table.resize(32 << 20);
}

int main(int, char **arguments) {
    keep();
    if (!strcmp(arguments[1], "exit"))
        std::thread(exit, 0).join();
}
