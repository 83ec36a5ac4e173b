/* The life of the process: its threads' beginnings and ends, and its own end. */
#include "recorder/hooks.h"

#include "platform/windows/sections.h"
#include "recorder/windows/known.h"

typedef void NTAPI exit_function(LONG status);
static exit_function *system_exit;

static void NTAPI on_thread_event(void *module, DWORD event, void *unused) {
    (void)module, (void)unused;
    if (event == DLL_THREAD_ATTACH)
        vp_known_thread_starts();
    else if (event == DLL_THREAD_DETACH)
        vp_known_thread_ends();
}

VP_IN_SECTION(".CRT$XLV") const PIMAGE_TLS_CALLBACK vp_thread_callback = on_thread_event;

/* Only an executable's constructors run outside the loader's lock. */
static void on_construction(void) {
    HMODULE own;
    if (GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                               GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                           (LPCWSTR)&vp_thread_callback, &own) &&
        own == GetModuleHandleW(NULL))
        vp_on_load();
}

VP_IN_SECTION(".CRT$XCV") void (*const vp_constructor)(void) = on_construction;

static void NTAPI exit_in_order(LONG status) {
    vp_on_ending(VP_ENDING_EXITED, status);
    vp_hold_no_more();
    system_exit(status);
}

/* Exit handlers do not run for _exit() or Ctrl-C, and a DLL's run once the collector is dead. But
 * every orderly end goes through one function of ntdll, which these modules import. */
static void intercept_exit(const wchar_t *name) {
    char *base = (char *)GetModuleHandleW(name);
    if (!base)
        return;
    const IMAGE_NT_HEADERS *headers = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    DWORD table =
        headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
    for (const IMAGE_IMPORT_DESCRIPTOR *from = (void *)(base + table); table && from->Name; from++)
        for (exit_function **slot = (exit_function **)(base + from->FirstThunk); *slot; slot++) {
            DWORD protection;
            if (*slot != system_exit ||
                !VirtualProtect((void *)slot, sizeof *slot, PAGE_READWRITE, &protection))
                continue;
            *slot = exit_in_order;
            VirtualProtect((void *)slot, sizeof *slot, protection, &protection);
        }
}

/* First called under the session's lock. */
void vp_hooks_install(void) {
    static const wchar_t *const EXITERS[] = {L"kernel32.dll", L"kernelbase.dll", L"ucrtbase.dll",
                                             NULL};
    if (system_exit)
        return;
    vp_stay_loaded();
    vp_known_prepare();
    system_exit = (exit_function *)vp_system_function(L"ntdll.dll", "RtlExitUserProcess");
    for (size_t i = 0; i < VP_COUNT(EXITERS); i++)
        intercept_exit(EXITERS[i]);
}

/* The loader tells of every thread, and what was intercepted stays so: others may have followed. */
void vp_hooks_remove(void) {}

void vp_hooks_watch_this_thread(void) {}

bool vp_thread_is_starting(void) {
    return false;
}
