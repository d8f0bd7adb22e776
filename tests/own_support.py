import json
from pathlib import Path
from textwrap import dedent

from jumar.bundle import Bundle
from jumar.core.episode import Episode
from scripted import MODEL


def write(name, text):
    Path(name).write_text(dedent(text), encoding="utf-8")


def write_rows(rows, name="tasks.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def episodes(folder="run"):
    with Bundle.read(Path(folder)) as bundle:
        return sorted(bundle.ledger.all(Episode), key=lambda episode: episode.slot.task)


def run(cli, suite, *more, out="run"):
    return cli("run", suite, "--model", MODEL, "--out", out, "--json", *more)


def said(request, role):
    return [message["content"] for message in request["messages"] if message["role"] == role]


def offered(request):
    return [tool["function"]["name"] for tool in request.get("tools", ())]
