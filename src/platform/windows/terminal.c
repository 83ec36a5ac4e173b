#include "platform/terminal.h"

#include <conio.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>

#include "platform/screen.h"
#include "platform/windows/win32.h"

vp_terminal vp_terminal_of(FILE *stream) {
    HANDLE console = (HANDLE)_get_osfhandle(_fileno(stream));
    CONSOLE_SCREEN_BUFFER_INFO screen;
    DWORD mode;
    if (!GetConsoleScreenBufferInfo(console, &screen) || !GetConsoleMode(console, &mode))
        return vp_terminal_as_wished(false, 0, 0);
    return vp_terminal_as_wished(SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING),
                                 screen.srWindow.Right - screen.srWindow.Left + 1U,
                                 screen.srWindow.Bottom - screen.srWindow.Top + 1U);
}

static volatile bool taken;

void vp_screen_close(void) {
    if (taken)
        _cputs(VP_SCREEN_LEAVE);
    taken = false;
}

static BOOL WINAPI close_first(DWORD event) {
    (void)event;
    vp_screen_close();
    return FALSE;
}

/* _getch() needs no change to the mode of the input. */
bool vp_screen_open(void) {
    DWORD mode;
    if (!vp_terminal_of(stdout).present || !GetConsoleMode(GetStdHandle(STD_INPUT_HANDLE), &mode))
        return false;
    SetConsoleCtrlHandler(close_first, TRUE);
    taken = true;
    _cputs(VP_SCREEN_ENTER);
    return true;
}

void vp_screen_divert(FILE *file) {
    static int saved[3];
    fflush(NULL);
    for (int fd = 0; fd < 3; fd++) {
        if (file)
            saved[fd] = _dup(fd);
        if (file && !fd)
            vp_release_stream(fd);
        else
            _dup2(file ? _fileno(file) : saved[fd], fd);
        if (!file)
            _close(saved[fd]);
    }
}

int vp_screen_key(unsigned milliseconds) {
    enum { PAUSE = 20, PREFIX_OF_ARROWS = 0xe0 };
    for (unsigned waited = 0; !(taken && _kbhit()); waited += PAUSE) {
        if (waited >= milliseconds)
            return VP_NO_KEY;
        Sleep(PAUSE);
    }
    int key = _getch();
    if (key && key != PREFIX_OF_ARROWS)
        return key;
    (void)_getch();
    return VP_NO_KEY;
}
