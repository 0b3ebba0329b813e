"""Progress on a real terminal, and in a real notebook kernel."""

import os
import pty
from contextlib import suppress
from pathlib import Path

from common import Case
from jupyter_client.manager import start_new_kernel

PROGRAM = """
for record in rightshape.Extractor(schema=Bill, model="none").run([TEXT, "Dear all", bill(2)], progress={}):
    print("got one", flush=True)
    __import__("time").sleep(0.55)
"""


def as_shown(line):
    shown = ""
    for part in line.split("\r"):
        shown = part + shown[len(part) :]
    return shown.rstrip()


class Progress(Case):
    def test_a_terminal_gets_a_bar_that_makes_way_for_prints(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.start(PROGRAM.format(None), stdout=terminal, stderr=terminal)
        os.close(terminal)
        text = ""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                text += chunk.decode()
        self.assertIn("[######              ] 1 of 3 documents, 0 failed", text)
        self.assertEqual(
            [as_shown(line) for line in text.split("\n")], ["got one"] * 3 + ["3 of 3 documents, 1 failed", ""]
        )

    def test_a_log_gets_whole_lines_if_it_asks(self):
        _, err = self.start(PROGRAM.format(True).replace("0.55", "0")).communicate(timeout=60)
        self.assertEqual(err.splitlines()[-1], "3 of 3 documents, 1 failed")

    def test_a_notebook_gets_one_output_that_is_updated(self):
        manager, kernel = start_new_kernel(cwd=Path(__file__).parent)
        self.addCleanup(manager.shutdown_kernel, now=True)
        self.addCleanup(kernel.stop_channels)
        for program in PROGRAM, PROGRAM.replace("for record", "async for record").replace(".run(", ".arun("):
            messages, cell = [], "import rightshape\nfrom common import *" + program.format(None)
            reply = kernel.execute_interactive(cell, output_hook=messages.append, store_history=False, timeout=60)
            self.assertEqual(reply["content"]["status"], "ok")
            shown = [message for message in messages if "display_data" in message["msg_type"]]
            self.assertEqual([own["msg_type"] for own in shown].count("display_data"), 1)
            markup = [own["content"]["data"]["text/html"] for own in shown]
            self.assertIn('<progress value="0.333"></progress> 1 of 3 documents', "".join(markup))
            self.assertEqual(markup[-1], "3 of 3 documents, 1 failed")
