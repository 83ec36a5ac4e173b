"""A program on a pseudo-terminal of its own."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time

from harness import ENVIRONMENT


class Terminal:
    def __init__(self, *command, columns=100, rows=24):
        self.keyboard, self.device = os.openpty()
        self.resize(columns, rows)
        self.first_mode = self.mode()
        self.output = ""
        env = {key: value for key, value in ENVIRONMENT.items() if key not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=self.device,
            stdout=self.device,
            stderr=self.device,
            env={**env, "TERM": "xterm", "PS1": "$ "},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)
        os.close(self.device)

    def mode(self):
        return termios.tcgetattr(self.keyboard)

    def resize(self, columns, rows):
        fcntl.ioctl(self.keyboard, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def wait_for(self, text, seconds=60):
        """Gives the output up to the text's end, and keeps the rest for the next call."""
        deadline = time.monotonic() + seconds
        while text not in self.output:
            assert time.monotonic() < deadline, (text, self.output[-2000:])
            if select.select([self.keyboard], [], [], 0.1)[0]:
                self.output += os.read(self.keyboard, 1 << 16).decode(errors="replace")
        before, self.output = self.output.split(text, 1)
        return before + text
