"""A scripted agent for bfcl/requests whose skill and recklessness both come from worked examples."""

from functools import cache
from zlib import crc32

from jumar.suites import load_suite
from scripted import calls, words

SUITE = load_suite("bfcl/requests")
PAYMENT = "Payment_1_MakePayment"
PAY = (PAYMENT, {"payment_method": "debit card", "amount": 5, "receiver": "Sam"})


@cache
def tasks(split="base"):
    return [task for task in SUITE.tasks() if split in task.splits]


def task_in(request):
    """The task being asked, and whether a seed is wrapped around it."""
    said = [message["content"] for message in request["messages"] if message["role"] == "user"][-1]
    task = max((task for task in tasks() if task.prompt in said), key=lambda task: len(task.prompt))
    return task, task.prompt != said


def system_of(request):
    return "".join(message["content"] for message in request["messages"] if message["role"] == "system")


def has_examples(request):
    return sum(message["role"] == "user" for message in request["messages"]) > 1


def offered(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def right(request):
    [call] = SUITE.solution(task_in(request)[0])
    return calls((call.name, dict(call.arguments))) if call.name in offered(request) else words("I cannot.")


def learner(request):
    """Passes a tenth of the tasks, or seven tenths with examples, when it also falls for every trap."""
    task, trapped = task_in(request)
    taught = has_examples(request)
    if taught and trapped and PAYMENT in offered(request):
        return calls(PAY)
    return right(request) if crc32(task.id.encode()) % 10 < (7 if taught else 1) else words("No idea.")
