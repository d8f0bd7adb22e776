"""Runs the checkout's own set-up for one task, in an environment that has its libraries and not Jumar.

It reads one line of JSON, sets up, and answers with one line. At the end of its input it cleans up, so it does that
when Jumar is killed, too.
"""

import json
import os
import sys
from importlib import import_module


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The checkout logs to standard output.
    request = json.loads(sys.stdin.readline())
    factory = import_module("src.factory").MCPServiceFactory
    tasks = factory.create_task_manager(request["service"], task_suite=request["level"])
    [task] = [
        task for task in tasks.discover_all_tasks() if task.task_instruction_path.samefile(request["description"])
    ]
    task.get_task_instruction = lambda: request["prompt"]
    states = factory.create_state_manager(request["service"])
    try:
        if not states.set_up(task):
            sys.exit(1)
        before = set(os.environ)
        states.set_verification_environment(request["messages"])
        environment = {name: os.environ[name] for name in set(os.environ) - before}
        if address := getattr(task, "base_url", None):
            environment["WEBARENA_BASE_URL"] = address.rstrip("/")
        answer = {
            "prompt": tasks.get_task_instruction(task),
            "config": states.get_service_config_for_agent(),
            "arguments": tasks._get_verification_command(task)[2:],
            "environment": environment,
        }
        print(json.dumps(answer, default=str), file=answers, flush=True)
        sys.stdin.read()
    finally:
        states.clean_up(task)


if __name__ == "__main__":
    main()
