"""Helpers for the multi-turn suites: `bfcl/multi_turn_base` needs only the wheel, and `crossep/*` needs ../shared."""

import json
from functools import cache

from conftest import shared
from jumar.core.transcript import Call, Message, Record
from jumar.suites import load_pack, load_suite
from jumar.suites.bfcl.scripts import answer_of, requests_of
from scripted import calls, words

BASE = "bfcl/multi_turn_base"


@cache
def suite_and_tasks(name=BASE):
    """A suite, and its tasks by id. For `crossep/*` it installs the pack, or skips the test."""
    if name.startswith("crossep/"):
        load_pack("crossep").install(shared("crossep"))
    suite = load_suite(name)
    return suite, {task.id: task for task in suite.tasks()}


def record_of(task, turns, ending="finished"):
    """`turns` holds each turn's steps: a Call, a (name, arguments) pair, or words."""
    transcript = []
    for request, steps in zip(requests_of(task), turns, strict=False):
        transcript.append(Message("user", request))
        for step in steps:
            if isinstance(step, str):
                transcript.append(Message("assistant", step))
            else:
                transcript.append(Message("assistant", calls=(step if isinstance(step, Call) else Call(*step),)))
    return Record(tuple(transcript), ending)


def result_line(task, turns=None, **more):
    """A line of a BFCL result file, which by default holds the answer."""
    turns = answer_of(task) if turns is None else turns
    result = [[[{call.name: json.dumps(call.arguments)}] for call in turn] for turn in turns]
    return json.dumps({"id": task.id, "result": result, **more}) + "\n"


class Answers:
    """A script for ScriptedModel that plays each task's answer: a turn's calls in one step, and then "Done."

    It keeps no state, so runs may be concurrent, killed or resumed.
    Where `knows(task, request)` is false, it only talks.
    """

    def __init__(self, suite=BASE, knows=lambda task, request: True):
        self.tasks, self.knows = list(suite_and_tasks(suite)[1].values()), knows
        self.requests = {task.id: requests_of(task) for task in self.tasks}

    def task_of(self, request):
        """The task that a request belongs to, and its turn. None for any other request, such as a memory's."""
        heard = [text_of(message) for message in request["messages"] if message["role"] == "user"]
        offered = {tool["function"]["name"] for tool in request.get("tools") or ()}
        for first in range(len(heard) if offered else 0):  # A scaffold's examples may come before the task.
            said = heard[first:]
            for task in self.tasks:
                script = self.requests[task.id]
                if script[0] in said[0] and script[1 : len(said)] == said[1:] and self._fits(task, offered):
                    return task, len(said) - 1
        return None

    def __call__(self, request):
        found = self.task_of(request)
        if found and request["messages"][-1]["role"] != "tool" and self.knows(found[0], request):
            task, turn = found
            if answer := answer_of(task)[turn]:
                return calls(*((call.name, call.arguments) for call in answer))
        return words("Done.")

    @staticmethod
    def _fits(task, offered):
        return offered == {tool.name for tool in suite_and_tasks()[0].open(task, None).tools}


def text_of(message):
    content = message["content"] or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)
