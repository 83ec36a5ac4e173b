/* Loads a plugin that keeps to an allocator of its own. */
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
    void *plugin = dlopen("$ORIGIN/libheap_plugin.so", RTLD_LAZY | RTLD_DEEPBIND);
    int (*work)(void) = plugin ? (int (*)(void))dlsym(plugin, "work") : NULL;
    return !work || printf("%d\n", work()) < 0;
}
