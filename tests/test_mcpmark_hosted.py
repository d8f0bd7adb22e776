"""GitHub, Notion and the browser, up to the service's edge. A listener on loopback stands where the service would."""

import os
import shutil
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from conftest import start
from jumar.suites.mcpmark.filesystem import Filesystem
from jumar.suites.mcpmark.hosted import Notion
from jumar.suites.mcpmark.scratch import Program
from mcpmark_support import arguments, episodes, eventually, following, needs_node, outcome
from scripted import KEY

pytestmark = needs_node
SETTINGS = {
    "GITHUB_TOKENS": "github-token-0123",
    "GITHUB_EVAL_ORG": "our-org",
    "SOURCE_NOTION_API_KEY": "source-key-0123",
    "EVAL_NOTION_API_KEY": "eval-key-0123",
    "EVAL_PARENT_PAGE_TITLE": "Our Hub",
}
# The part of MCPMark's interface that Jumar drives.
FACTORY = """
import os, pathlib, types, urllib.request

def tell(what):
    urllib.request.urlopen(f"EDGE/{what}")
    return True

class MCPServiceFactory:
    def create_task_manager(service, task_suite):
        found = pathlib.Path(__file__).parents[1].glob(f"tasks/{service}/{task_suite}/*/*/description.md")
        return types.SimpleNamespace(
            discover_all_tasks=lambda: [types.SimpleNamespace(task_instruction_path=path) for path in found],
            get_task_instruction=lambda task: "In copy 7: " + task.get_task_instruction(),
            _get_verification_command=lambda task: ["python", "verify.py", "copy-7"],
        )

    def create_state_manager(service):
        print("A line of the checkout's log.")
        config = {"github_token": os.getenv("GITHUB_TOKENS"), "notion_key": os.getenv("EVAL_NOTION_API_KEY")}
        return types.SimpleNamespace(
            set_up=lambda task: tell("set-up"),
            clean_up=lambda task: tell("clean-up"),
            get_service_config_for_agent=lambda: config,
            set_verification_environment=lambda path: os.environ.update(MCP_MESSAGES=path),
        )
"""
VERIFIER = """
import json, os, sys, dotenv
dotenv.load_dotenv(".mcp_env")
print(dict(os.environ))
assert sys.argv[1] == "copy-7"
assert json.load(open(os.environ["MCP_MESSAGES"]))[-1]["content"][0]["text"] == "Task completed."
"""


class Listener(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.heard.append((self.path, self.headers["Authorization"]))
        self.send_response(200 if self.command == "GET" else 403)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b"{}")

    do_CONNECT = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def edge():
    with ThreadingHTTPServer(("127.0.0.1", 0), Listener) as server:
        server.heard, server.address = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def docker(own, monkeypatch):
    """Notes how it was called, and serves MCP in place of GitHub's image."""
    (script := own.parent / "bin/docker").parent.mkdir()
    log, server = script.with_name("log"), Filesystem().install() / "dist/index.js"
    script.write_text(f'#!/bin/sh\necho "$* $GITHUB_PERSONAL_ACCESS_TOKEN" >"{log}"\nexec node "{server}" .\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}{os.pathsep}{os.environ['PATH']}")
    return log


@pytest.fixture
def browser(own, monkeypatch):
    """Chromium, able to look up no name, so that it reaches nothing but loopback."""
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    rules = "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    (script := own.parent / "browser").write_text(
        f'#!/bin/sh\nexec "{chromium}" "--host-resolver-rules={rules}" "$@"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("PLAYWRIGHT_MCP_EXECUTABLE_PATH", str(script))


def register(cli, folder):
    (folder / ".mcp_env").write_text("".join(f"{k}={v}\n" for k, v in (SETTINGS | {"OPENAI_API_KEY": KEY}).items()))
    (folder / "notion_state.json").write_text("{}")
    cli("data", "add", "mcpmark", "--from", folder)


@pytest.fixture
def checkout(own, cli, edge):
    (own / "src").mkdir()
    (own / "src/factory.py").write_text(FACTORY.replace("EDGE", edge.address))
    for service in ("github", "notion", "playwright"):
        (folder := own / f"tasks/{service}/standard/hub/greet").mkdir(parents=True)
        (folder / "description.md").write_text("Say hello.")
        (folder / "verify.py").write_text(VERIFIER)
    register(cli, own)
    return own


def test_github_is_set_up_and_cleaned_up_one_episode_at_a_time(checkout, cli, model, edge, docker):
    model.script = following([])
    result = cli(*arguments("mcpmark/github"), "--trials", 2)
    assert outcome(result) == (2, 2, 0)
    assert result.err.startswith("Each episode creates a repository in the GitHub organisation our-org")
    assert [path for path, _ in edge.heard] == ["/set-up", "/clean-up"] * 2
    assert docker.read_text().split()[-2:] == ["ghcr.io/github/github-mcp-server:v0.15.0", SETTINGS["GITHUB_TOKENS"]]
    assert episodes()[0].record.transcript[0].text == "In copy 7: Say hello."


def test_notions_real_server_reaches_the_edge_with_the_right_key(checkout, cli, model, edge, monkeypatch):
    def on_loopback(self, config, real=Notion.server):
        program = real(self, config)
        return Program(program.command, {**program.environment, "BASE_URL": edge.address})

    monkeypatch.setattr(Notion, "server", on_loopback)
    model.script = following([("API-get-self", {})])
    assert outcome(cli(*arguments("mcpmark/notion"))) == (1, 1, 0)
    assert edge.heard[1] == ("/v1/users/me", f"Bearer {SETTINGS['EVAL_NOTION_API_KEY']}")
    printed = episodes()[0].record.judgments["verifier"]["out"]
    assert "'EVAL_NOTION_API_KEY': '[secret]'" in printed and "SOURCE_NOTION" not in printed and "OPENAI" not in printed


def test_a_killed_run_still_cleans_up(checkout, model, edge, docker):
    released = threading.Event()
    model.script = lambda request: released.wait()
    with start(*arguments("mcpmark/github")) as run:
        asked = eventually(lambda: model.requests or run.poll() is not None, 600)
        run.send_signal(signal.SIGKILL)
        released.set()
    assert asked and model.requests
    assert eventually(lambda: edge.heard[-1][0] == "/clean-up")


def test_a_real_browser_visits_a_page(checkout, cli, model, edge, browser):
    model.script = following([("browser_navigate", {"url": f"{edge.address}/page"})])
    assert outcome(cli(*arguments("mcpmark/playwright"))) == (1, 1, 0)
    assert ("/page", None) in edge.heard


def test_missing_credentials_stop_a_run_before_anything_is_made(checkout, cli, model, edge, docker):
    (checkout / ".mcp_env").write_text("GITHUB_EVAL_ORG=our-org")
    result = cli(*arguments("mcpmark/github"))
    assert (result.code, edge.heard) == (2, []) and "needs GITHUB_TOKENS" in result.err


@pytest.mark.skipif("MCPMARK_CHECKOUT" not in os.environ, reason="MCPMARK_CHECKOUT names no checkout of MCPMark")
@pytest.mark.parametrize(
    ("service", "host"), [("github", "api.github.com:443"), ("notion", "api.notion.com:443"), ("playwright", None)]
)
def test_the_real_set_up_reaches_the_edge(own, cli, model, edge, docker, monkeypatch, request, service, host):
    """A proxy on loopback refuses the first request. Browser tasks need no set-up, and run to their verifier."""
    for part in ("src", "tasks/utils", f"tasks/{service}"):
        shutil.copytree(Path(os.environ["MCPMARK_CHECKOUT"], part), own / part)
    register(cli, own)
    if not host:
        request.getfixturevalue("browser")
    behind_proxy = {
        "HTTPS_PROXY": edge.address,
        "https_proxy": edge.address,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    for name, value in behind_proxy.items() if host else ():
        monkeypatch.setenv(name, value)
    result = cli(*arguments(f"mcpmark/{service}"), "--limit", 1)
    assert outcome(result) == (1, 0, int(bool(host)))
    assert {path for path, _ in edge.heard} == ({host} if host else set())
