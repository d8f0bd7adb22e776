import hashlib
import zipfile

import pytest

from jumar import BadInput
from jumar.models.prices import listed_tariff
from jumar.packs import Pack, Wheel


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A folder that is both a package index and a copy of a benchmark."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (folder := tmp_path / "source" / "data").mkdir(parents=True)
    (folder / "tasks.json").write_text("[]")
    with zipfile.ZipFile(folder.parent / "toy_bench-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("toy/tools.py", "TOOLS = 1")
        wheel.writestr("toy_bench-1.dist-info/METADATA", "Name: toy-bench\nVersion: 1\nRequires-Dist: absent\n")
        wheel.writestr("toy_bench-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder.parent))
    return folder.parent


def pack(source, wheel_hash=None, file_hash=None):
    wheel = Wheel("toy-bench", "1", wheel_hash or sha256(next(source.glob("*.whl")).read_bytes()))
    return Pack("toy", wheel, {"tasks.json": file_hash or sha256(b"[]")}, (source / "data").as_uri())


@pytest.mark.parametrize("local", [False, True])
def test_a_pack_installs_without_its_dependencies_and_then_needs_no_source(source, local):
    toy = pack(source)
    toy.install(source if local else None)
    source.rename(source.with_name("gone"))
    assert (toy.install() / "toy/tools.py").read_text() == "TOOLS = 1"
    assert toy.file("tasks.json").read_text() == "[]"


@pytest.mark.parametrize("wrong", ["wheel_hash", "file_hash"])
def test_a_wrong_hash_is_an_error_each_time(source, wrong):
    for _ in range(2):
        with pytest.raises(BadInput, match="not the pinned 0000"):
            pack(source, **{wrong: "0" * 64}).install(source)


def test_prices_are_those_of_the_named_provider():
    assert listed_tariff("openai/gpt-4.1").cost(1e6, 1e6, cache_read=1e6) == pytest.approx(2 + 8 + 0.5)
    assert listed_tariff("openai-api/elsewhere/gpt-4.1") is None
    gemini = listed_tariff("google/gemini-2.5-pro")
    assert gemini.cost(400_000, 0) == pytest.approx(8 * gemini.cost(100_000, 0))
