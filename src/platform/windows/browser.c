#include "platform/browser.h"

#include <stdlib.h>
#include <string.h>

#include "platform/windows/win32.h"

char *vp_create_temporary_page(vp_error *error) {
    char path[VP_MAX_NAME];
    char *copy = vp_create_temporary("vmprof", ".html", path) ? _strdup(path) : NULL;
    if (!copy)
        vp_fail_system(error, "cannot create the page %s", path);
    return copy;
}

/* Found only now, to keep the desktop's libraries out of the programs that are profiled. */
bool vp_open_in_browser(const char *path) {
    typedef HINSTANCE WINAPI execute_function(HWND, LPCWSTR, LPCWSTR, LPCWSTR, LPCWSTR, int);
    enum { LAST_FAILURE = 32 };
    execute_function *execute =
        (execute_function *)vp_system_function(L"shell32.dll", "ShellExecuteW");
    vp_wide wide, full;
    return execute && _wfullpath(full.text, vp_widen(&wide, path), VP_COUNT(full.text)) &&
           (intptr_t)execute(NULL, L"open", full.text, NULL, NULL, SW_SHOWNORMAL) > LAST_FAILURE;
}
