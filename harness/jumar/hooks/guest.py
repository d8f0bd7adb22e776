"""The program inside the sandbox. It answers each line of JSON with one, and uses only the standard library.

Its audit hook names what the code tried. The sandbox, and not that hook, is what keeps the code in.
"""

import json
import os
import resource
import sys
import time
from typing import Any

FILE = "hooks.py"
LIBRARY = os.path.dirname(os.__file__)  # noqa: PTH120  Importing pathlib would slow every episode.
OUTSIDE = ("socket.", "subprocess.", "ctypes.", "os.system", "os.exec", "os.fork", "os.posix_spawn", "_thread.start")
READS = ("open", "os.listdir", "os.scandir")


def serve(cpu_seconds: int, memory_mb: int) -> None:
    limits = {
        resource.RLIMIT_AS: memory_mb * 2**20,
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: 0,
        resource.RLIMIT_NOFILE: 16,
        resource.RLIMIT_CPU: cpu_seconds,
    }
    for kind, most in limits.items():
        resource.setrlimit(kind, (most, most))
    requests, replies = sys.stdin, sys.stdout
    sys.stdin = sys.stdout = sys.stderr = None  # So `print` does nothing.
    os.close(2)

    def send(reply: dict[str, Any]) -> None:
        replies.write(json.dumps(reply, allow_nan=False) + "\n")
        replies.flush()

    def watch(event: str, details: tuple[Any, ...]) -> None:
        if attempt := _forbidden(event, details):
            send({"breach": attempt})
            os._exit(1)  # An exception could be caught.

    send({})
    sys.addaudithook(watch)
    names: dict[str, Any] = {"__name__": "hooks"}
    sys.modules["hooks"] = type(sys)("hooks")  # Dataclasses look their module up.
    for line in requests:
        began = time.process_time()
        try:
            send({"value": _answer(names, **json.loads(line)), "seconds": time.process_time() - began})
        except Exception as error:
            send({"error": _explain(error), "fatal": isinstance(error, MemoryError)})


def _answer(names: dict[str, Any], function: str, arguments: dict[str, Any]) -> Any:
    if not function:
        return exec(compile(arguments["code"], FILE, "exec"), names)
    if function.startswith("tool_"):
        value = names[function](**arguments)
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    if function != "before_call":
        return names[function](*arguments.values())
    asked = json.dumps(call := arguments["call"])
    value = names[function](*arguments.values())
    return call if value is None and json.dumps(call) != asked else value


def _forbidden(event: str, details: tuple[Any, ...]) -> str:
    if event.startswith(OUTSIDE):
        return f"use {event.removesuffix('.__new__')}"
    if event in READS and (not str(details[0]).startswith(LIBRARY) or ".." in str(details[0])):
        return "" if str(details[0]) in sys.path else f"read {details[0]}"
    if event == "exec" and sys._getframe(2).f_code.co_filename == FILE:
        return "use eval or exec"
    return ""


def _explain(error: BaseException) -> str:
    where, step = "", error.__traceback__
    while step:
        if step.tb_frame.f_code.co_filename == FILE:
            where = f" at line {step.tb_lineno}"
        step = step.tb_next
    return f"{type(error).__name__}{where}: {error}"[:300].encode(errors="replace").decode().removesuffix(": ")


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:]))
