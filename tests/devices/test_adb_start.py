"""Starting adb's server, with a stand-in for adb."""

import os
import socket
import subprocess
import sys

import pytest

# Like adb, it says that it starts a daemon. That one listens, and has no devices.
ADB = f"""#!{sys.executable}
import os, socket, sys
print("* daemon not running; starting now", file=sys.stderr, flush=True)
if os.environ["FAIL"]:
    sys.exit("* failed to start daemon")
server = socket.create_server(("127.0.0.1", int(os.environ["ANDROID_ADB_SERVER_PORT"])))
if os.fork():
    sys.exit()
os.closerange(0, 3)
server.settimeout(60)
connection, _ = server.accept()
connection.recv(100)
connection.sendall(b"OKAY0000")
"""


@pytest.mark.parametrize(
    ("fail", "status", "words"), [("", 0, "no adb device is attached"), ("1", 3, "failed to start daemon")]
)
def test_adbs_own_messages_show_only_when_it_fails(tmp_path, fail, status, words):
    (adb := tmp_path / "adb").write_text(ADB)
    adb.chmod(0o700)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("ANDROID_", "ADB_", "EDGEKIT_"))}
    settings = {"ADBUTILS_ADB_PATH": str(adb), "ANDROID_ADB_SERVER_PORT": port, "EDGEKIT_CACHE": str(tmp_path)}
    command = [sys.executable, "-m", "edgekit", "clean"]
    done = subprocess.run(command, env=kept | settings | {"FAIL": fail}, capture_output=True, text=True)
    assert (done.returncode, "daemon" in done.stdout + done.stderr) == (status, bool(fail))
    assert words in done.stderr
