#include "platform/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "base/text.h"
#include "platform/environment.h"
#include "platform/folder.h"
#include "platform/system.h"
#include "platform/windows/process.h"

static PROCESS_INFORMATION child;
static HANDLE job;
static DWORD status;

/* Beside us in the package, or else we are in the Scripts folder of an environment that has it. */
bool vp_find_installed(const char *name, char found[VP_MAX_NAME], vp_error *error) {
    static const char *const PLACES[] = {"", "..\\Lib\\site-packages\\vmprof\\",
                                         "..\\site-packages\\vmprof\\"};
    vp_wide wide = {0};
    char own[VP_MAX_NAME];
    GetModuleFileNameW(NULL, wide.text, VP_COUNT(wide.text));
    vp_narrow(own, sizeof own, wide.text);
    for (size_t i = 0; i < VP_COUNT(PLACES); i++) {
        snprintf(found, VP_MAX_NAME, "%.*s%s%s", (int)(vp_base_name(own) - own), own, PLACES[i],
                 name);
        if (vp_path_stat(found).exists)
            return true;
    }
    return vp_fail(error, "%s has no Python package near it, which `record` needs on Windows", own);
}

bool vp_set_environment(const char *name, const char *value) {
    return !_putenv_s(name, value);
}

const char vp_path_list_separator = ';';

/* So that the C library of the command reads the same word back. */
static void add_quoted(vp_buffer *line, const char *word) {
    if (*word && !strpbrk(word, " \t\n\v\"")) {
        vp_buffer_add_text(line, word);
        return;
    }
    vp_buffer_add_byte(line, '"');
    for (; *word; word++) {
        char after_backslashes = word[strspn(word, "\\")];
        if (!after_backslashes || after_backslashes == '"')
            vp_buffer_add_byte(line, '\\');
        vp_buffer_add_byte(line, (uint8_t)*word);
    }
    vp_buffer_add_byte(line, '"');
}

static bool create_process(char *const *command) {
    static wchar_t wide[32768];
    vp_buffer line = {0};
    for (char *const *word = command; *word; word++) {
        add_quoted(&line, *word);
        vp_buffer_add_text(&line, word[1] ? " " : "");
    }
    STARTUPINFOW startup = {sizeof startup, .dwFlags = STARTF_USESTDHANDLES,
                            .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
                            .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                            .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    bool created =
        (MultiByteToWideChar(CP_UTF8, 0, vp_buffer_text(&line), -1, wide, VP_COUNT(wide)) &&
         CreateProcessW(NULL, wide, NULL, NULL, TRUE, CREATE_SUSPENDED, NULL, NULL, &startup,
                        &child)) ||
        vp_set_errno();
    vp_buffer_free(&line);
    return created;
}

/* The command shares our console, so it hears of Ctrl-C for itself. */
static BOOL WINAPI outlive_command(DWORD event) {
    return event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
}

static void limit_job(DWORD flags) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_BREAKAWAY_OK | flags};
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
}

/* The command inherits the standard streams alone. */
void vp_launch_note_descriptors(void) {}

void vp_launch_begin(void) {
    SetConsoleCtrlHandler(outlive_command, TRUE);
}

/* The environment is fixed before the command has an id, so the run goes by ours. */
bool vp_launch(char *const *command, const vp_launch_hooks *hooks, vp_error *error) {
    wchar_t name[64];
    swprintf(name, VP_COUNT(name), VP_FIRST_PROCESS_NAME, GetCurrentProcessId());
    CreateSemaphoreW(NULL, 1, 1, name);
    if (!hooks->prepare(vp_process_id(), hooks->context, error))
        return false;
    if (!create_process(command))
        return vp_fail_system(error, "cannot run %s", command[0]);
    job = CreateJobObjectW(NULL, NULL); /* adds up the time of its children */
    limit_job(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
    AssignProcessToJobObject(job, child.hProcess);
    ResumeThread(child.hThread);
    CloseHandle(child.hThread);
    return true;
}

/* Profiles name the ways to be killed by the numbers of Linux's signals. */
static int signal_like(DWORD code) {
    enum { INTERRUPT = 2, ILLEGAL = 4, ABORT = 6, ARITHMETIC = 8, FAULT = 11 };
    switch (code) {
    case STATUS_CONTROL_C_EXIT:
        return INTERRUPT;
    case STATUS_ILLEGAL_INSTRUCTION:
        return ILLEGAL;
    case STATUS_STACK_BUFFER_OVERRUN: /* which is how abort() ends */
        return ABORT;
    case STATUS_INTEGER_DIVIDE_BY_ZERO:
        return ARITHMETIC;
    case STATUS_ACCESS_VIOLATION:
    case STATUS_STACK_OVERFLOW:
        return FAULT;
    default:
        return 0;
    }
}

bool vp_launch_wait(uint64_t timeout_ns, vp_exit *exit, uint64_t *cpu_ns) {
    if (WaitForSingleObject(child.hProcess, vp_milliseconds(timeout_ns)) == WAIT_TIMEOUT)
        return false;
    limit_job(0); /* the command dies with us, but what it leaves behind lives on */
    GetExitCodeProcess(child.hProcess, &status);
    int signal = signal_like(status);
    *exit = (vp_exit){child.dwProcessId, vp_unix_ns(), signal ? VP_ENDING_KILLED : VP_ENDING_EXITED,
                      signal ? signal : (int32_t)status};
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION all = {0};
    QueryInformationJobObject(job, JobObjectBasicAccountingInformation, &all, sizeof all, NULL);
    uint64_t all_ns = (uint64_t)(all.TotalUserTime.QuadPart + all.TotalKernelTime.QuadPart) * 100;
    *cpu_ns = VP_MAX(all_ns, vp_cpu_ns_of_process(child.hProcess));
    return true;
}

void vp_launch_end(void) {
    SetConsoleCtrlHandler(outlive_command, FALSE);
}

void vp_launch_terminate(void) {
    TerminateProcess(child.hProcess, STATUS_CONTROL_C_EXIT);
}

void vp_release_stream(int fd) {
    int nothing = _open("NUL", _O_RDWR | _O_NOINHERIT);
    if (nothing >= 0 && nothing != fd) {
        _dup2(nothing, fd);
        _close(nothing);
    }
}

void vp_launch_release_descriptors(const int *kept, size_t count) {
    for (int fd = 0; fd <= 1; fd++) {
        bool is_kept = false;
        for (size_t i = 0; i < count; i++)
            is_kept |= kept[i] == fd;
        if (!is_kept)
            vp_release_stream(fd);
    }
}

int vp_end_like(const vp_exit *exit) {
    (void)exit;
    return (int)status;
}
