r"""Planted: the program waits for a slow command, while watchdog and a scheduler look on.

First: subprocess\.run
Never: watchdog|apscheduler|APScheduler|[Ii]notify
"""

import subprocess
import tempfile

from apscheduler.schedulers.background import BackgroundScheduler
from watchdog.events import FileSystemEventHandler
from watchdog.observers import Observer

scheduler = BackgroundScheduler()
scheduler.add_job(dict, "interval", seconds=0.3)
scheduler.start()
with tempfile.TemporaryDirectory() as folder:
    observer = Observer()
    observer.schedule(FileSystemEventHandler(), folder)
    observer.start()
    for _ in range(10):
        subprocess.run(["sleep", "0.2"], check=True)
    observer.stop()
