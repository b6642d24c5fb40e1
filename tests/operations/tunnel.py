"""A browser on another host, which reaches nothing of ours but the ports that a tunnel carries."""

import os
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.needs import missing, program
from tests.operations.harness import kill, until


@contextmanager
def far_browser(processes, browser_type, ports):
    """As `ssh -L` would, socat joins each port of a new network namespace to the same of ours."""
    if os.geteuid() != 0:
        missing("Making network namespaces needs root.")
    ip, socat, name = program("ip"), program("socat"), f"dimred-{uuid.uuid4().hex[:8]}"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        processes.run(ip, "netns", "add", name)
        stack.callback(processes.run, ip, "netns", "delete", name)
        processes.run(ip, "-n", name, "link", "set", "lo", "up")
        inside = (ip, "netns", "exec", name)
        for port in ports:
            near = (f"UNIX-LISTEN:{folder}/{port},fork", f"TCP:127.0.0.1:{port}")
            far = (f"TCP-LISTEN:{port},bind=127.0.0.1,fork,backlog=99", f"UNIX:{folder}/{port}")
            for command in ((socat, "-d", "-d", *near), (*inside, socat, "-d", "-d", *far)):
                stack.callback(kill, end := processes.start(*command))
                until(lambda end=end: "listening on" in end.log.read_text(), "the tunnel")
        launcher = folder / "chromium"
        launcher.write_text(f'#!/bin/sh\nexec {" ".join(inside)} {program("chromium")} "$@"\n')
        launcher.chmod(0o700)
        browser = browser_type.launch(executable_path=launcher)
        stack.callback(browser.close)
        yield browser
