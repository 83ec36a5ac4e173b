/* A thread cannot start while a DLL is loading. But if the process is only now starting, a call
 * that is queued here is made once the loader is done, and before the program's own code. */
#include "platform/windows/win32.h"
#include "recorder/hooks.h"

static void CALLBACK after_loading(ULONG_PTR unused) {
    (void)unused;
    vp_on_load();
}

BOOL WINAPI DllMain(HINSTANCE module, DWORD event, void *with_process) {
    (void)module;
    if (event == DLL_PROCESS_ATTACH && with_process)
        QueueUserAPC(after_loading, GetCurrentThread(), 0);
    return TRUE;
}
