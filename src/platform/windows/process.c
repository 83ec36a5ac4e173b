/* Facts about this process. */
#include "platform/windows/process.h"

#include <psapi.h>
#include <wchar.h>
#include <winternl.h>

#include "platform/environment.h"
#include "platform/system.h"

uint32_t vp_process_id(void) {
    return GetCurrentProcessId();
}

uint32_t vp_parent_process_id(void) {
    enum { PARENT = 5, WORDS }; /* of PROCESS_BASIC_INFORMATION, whose members SDKs name apart */
    ULONG_PTR facts[WORDS] = {0};
    NtQueryInformationProcess(GetCurrentProcess(), ProcessBasicInformation, facts, sizeof facts,
                              NULL);
    return (uint32_t)facts[PARENT];
}

/* The first to ask. The process that was launched may only lead on to it, as a venv's does. */
bool vp_is_first_process(uint32_t root) {
    static bool is_first;
    wchar_t name[64];
    swprintf(name, VP_COUNT(name), VP_FIRST_PROCESS_NAME, (DWORD)root);
    HANDLE semaphore = OpenSemaphoreW(SYNCHRONIZE, FALSE, name);
    if (semaphore) {
        is_first |= WaitForSingleObject(semaphore, 0) == WAIT_OBJECT_0;
        CloseHandle(semaphore);
    }
    return is_first;
}

uint64_t vp_cpu_ns_of_process(HANDLE process) {
    FILETIME start, end, kernel, user;
    return GetProcessTimes(process, &start, &end, &kernel, &user)
               ? vp_file_time_ns(kernel) + vp_file_time_ns(user)
               : 0;
}

uint64_t vp_process_cpu_ns(void) {
    return vp_cpu_ns_of_process(GetCurrentProcess());
}

uint64_t vp_resident_bytes(void) {
    PROCESS_MEMORY_COUNTERS memory;
    return GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory) ? memory.WorkingSetSize
                                                                             : 0;
}

/* Not by CommandLineToArgvW(), which would load the desktop's libraries into the program. */
void vp_process_arguments(vp_buffer *arguments) {
    vp_wide cut;
    char line[3 * VP_MAX_NAME];
    lstrcpynW(cut.text, GetCommandLineW(), VP_COUNT(cut.text));
    bool quoted = false, in_word = false;
    for (const char *next = vp_narrow(line, sizeof line, cut.text); *next; next++) {
        bool separates = !quoted && (*next == ' ' || *next == '\t');
        if (separates && in_word)
            vp_buffer_add_byte(arguments, 0);
        in_word = !separates;
        if (*next == '"')
            quoted = !quoted;
        else if (in_word)
            vp_buffer_add_byte(arguments, next[0] == '\\' && next[1] == '"' ? *++next : *next);
    }
    if (in_word)
        vp_buffer_add_byte(arguments, 0);
}

/* The result lasts until the next call. */
const char *vp_trusted_environment(const char *name) {
    static char value[3 * VP_MAX_NAME];
    vp_wide wide_name, wide;
    DWORD length = GetEnvironmentVariableW(vp_widen(&wide_name, name), wide.text, VP_MAX_NAME);
    return length && length < VP_MAX_NAME ? vp_narrow(value, sizeof value, wide.text) : NULL;
}

void vp_take_from_environment(const char *name, vp_buffer *value) {
    const char *found = getenv(name);
    if (found)
        vp_buffer_add_text(value, found);
    _putenv_s(name, "");
}
