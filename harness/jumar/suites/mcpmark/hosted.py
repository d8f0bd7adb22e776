"""GitHub, Notion and the two browser services."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jumar.core.errors import BadInput
from jumar.core.need import Need
from jumar.core.transcript import Call
from jumar.suites.mcpmark.checkout import PACK
from jumar.suites.mcpmark.installs import NODE, cached, node, node_package, program
from jumar.suites.mcpmark.remote import Remote
from jumar.suites.mcpmark.scratch import Program

BROWSER = ("PLAYWRIGHT_BROWSER", "PLAYWRIGHT_HEADLESS")
DOCKER = Need("Docker", lambda: program("docker", "see https://docs.docker.com/engine/install/"))


class GitHub(Remote):
    name = "github"
    pin = "ghcr.io/github/github-mcp-server:v0.15.0"
    required = ("GITHUB_TOKENS", "GITHUB_EVAL_ORG")
    for_verifier = ("GITHUB_EVAL_ORG",)
    linked = ("github_state",)

    def __init__(self) -> None:
        self.needs = (DOCKER, Need("GitHub credentials", lambda: ", ".join(self.settings())))

    def install(self) -> Path:
        (PACK.folder() / "github_state").mkdir(exist_ok=True)  # The checkout's code downloads its templates there.
        return cached("github-mcp-server", self.pin)  # Docker keeps the image.

    def server(self, config: Mapping[str, Any]) -> Program:
        token = "GITHUB_PERSONAL_ACCESS_TOKEN"
        return Program(
            ["docker", "run", "-i", "--rm", "-e", token, self.pin], {token: config.get("github_token", "none")}
        )

    def notice(self) -> str:
        return (
            f"Each episode creates a repository in the GitHub organisation {self.settings()['GITHUB_EVAL_ORG']}, or in "
            "the token's own account if it cannot see that one, and deletes it afterwards. A repository of the same "
            "name is deleted first. Those for mcpmark-cicd tasks are public. The agent can do all that the token can."
        )


class Notion(Remote):
    name = "notion"
    pin = "@notionhq/notion-mcp-server@1.9.1"
    libraries = ("notion-client==2.4.0", "playwright>=1.43")
    required = ("SOURCE_NOTION_API_KEY", "EVAL_NOTION_API_KEY", "EVAL_PARENT_PAGE_TITLE")
    optional = ("SOURCE_PARENT_PAGE_TITLE", *BROWSER)
    for_verifier = ("EVAL_NOTION_API_KEY",)
    linked = ("notion_state.json",)

    def __init__(self) -> None:
        self.needs = (
            NODE,
            Need("Notion credentials", lambda: ", ".join(self.settings())),
            Need("Notion login", _login),
        )

    def install(self) -> Path:
        return node_package(self.pin)

    def server(self, config: Mapping[str, Any]) -> Program:
        headers = {"Authorization": f"Bearer {config.get('notion_key')}", "Notion-Version": "2022-06-28"}
        return Program([node(), self.install() / "bin/cli.mjs"], {"OPENAPI_MCP_HEADERS": json.dumps(headers)})

    def notice(self) -> str:
        return (
            f"Each episode archives every page under the Notion page {self.settings()['EVAL_PARENT_PAGE_TITLE']!r}, "
            "duplicates a page of the source hub and moves the copy there, and archives the copy afterwards."
        )


class Playwright(Remote):
    name = "playwright"
    pin = "@playwright/mcp@0.0.68"
    needs: Sequence[Need] = (NODE,)
    libraries = ("playwright>=1.43",)
    optional: tuple[str, ...] = (*BROWSER, "PLAYWRIGHT_VIEWPORT_WIDTH", "PLAYWRIGHT_VIEWPORT_HEIGHT")
    trial = (Call("browser_navigate", {"url": "about:blank"}),)  # With no browser, every task would fail.
    at_once = 1000

    def install(self) -> Path:
        return node_package(self.pin)

    def server(self, config: Mapping[str, Any]) -> Program:
        browser = self.settings().get("PLAYWRIGHT_BROWSER", "chromium")
        viewport = f"{config.get('viewport_width', 1280)},{config.get('viewport_height', 720)}"
        options = ["--isolated", "--browser", browser, "--viewport-size", viewport]
        options += ["--headless"] * bool(config.get("headless", True)) + ["--no-sandbox"] * (os.geteuid() == 0)
        return Program([node(), self.install() / "cli.js", *options])

    def notice(self) -> str:
        return "Each episode starts a browser with an empty profile. The agent can visit any site and send forms."


class WebArena(Playwright):
    name = "playwright_webarena"
    needs = (NODE, DOCKER)
    at_once = 1

    def notice(self) -> str:
        return (
            "Each episode starts a Docker container named forum, shopping or shopping_admin, on port 9999, 7770 or "
            f"7780, and removes it afterwards. A container of the same name is removed first. {super().notice()}"
        )


def _login() -> Path:
    if not (file := PACK.folder() / "notion_state.json").exists():
        raise BadInput(f"{file} is missing; make it with MCPMark's notion_login_helper, as its docs/mcp/notion.md says")
    return file
