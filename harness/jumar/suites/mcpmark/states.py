"""Start states: found beside the tasks or downloaded once into the cache, and known by their hash."""

import os
import shutil
import struct
import time
import urllib.request
import zipfile
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from platformdirs import user_cache_path

from jumar.core.errors import JumarError
from jumar.core.hashing import digest
from jumar.packs import file_hash, staged

LARGEST = 8 * 2**30


@dataclass(frozen=True)
class State:
    name: str
    hash: str
    path: Path | None = None


def fetch(place: Path, address: str) -> Path:
    """`place` if it exists, or else the cached download. A zip is unpacked, and must hold a folder of that name."""
    if place.exists():
        return place
    if not address.startswith(("http://", "https://")):
        raise JumarError(f"the start state {place} is missing")
    folder = user_cache_path("jumar") / "states" / digest([address, place.name])[:16]
    try:
        if not folder.exists():
            with staged(folder) as staging:
                _download(address, staging / place.name)
    except (OSError, HTTPException, ValueError, zipfile.BadZipFile) as error:
        raise JumarError(f"the start state {place} is missing, and {address} did not give it: {error}") from error
    return folder / place.name


def tree_hash(folder: Path) -> str:
    """Of names and contents. Times are left out, since git and most copies do not keep them."""
    paths = [
        Path(parent, name) for parent, folders, files in os.walk(folder, followlinks=True) for name in folders + files
    ]
    return digest({path.relative_to(folder).as_posix(): "" if path.is_dir() else file_hash(path) for path in paths})


def _download(address: str, target: Path) -> None:
    download = target.with_name(".download")
    with urllib.request.urlopen(address, timeout=30) as response, download.open("wb") as file:
        while chunk := response.read(2**20):
            if file.write(chunk) and file.tell() > LARGEST:
                raise ValueError(f"it is larger than the limit of {LARGEST // 2**30} GB")
        if response.length:
            raise ValueError("the download was cut off")
    if target.suffix == ".backup":
        shutil.move(download, target)
        return
    with zipfile.ZipFile(download) as archive:
        members = [member for member in archive.infolist() if member.filename.startswith(f"{target.name}/")]
        if not members or sum(member.file_size for member in members) > LARGEST:
            raise ValueError(f"the zip must hold a folder {target.name}/ of at most {LARGEST // 2**30} GB")
        for path, member in [(archive.extract(member, target.parent), member) for member in members]:
            os.utime(path, (_modified(member),) * 2)
    download.unlink()


def _modified(member: zipfile.ZipInfo) -> float:
    """Some tasks sort files by time. As `unzip` does, prefer the UTC of an extra field to the header's local time."""
    extra = member.extra
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<2sH", extra)
        if kind == b"UT" and size >= 5 and extra[4] & 1:
            return int.from_bytes(extra[5:9], "little")
        if kind == b"UX" and size >= 8:
            return int.from_bytes(extra[8:12], "little")
        extra = extra[4 + size :]
    return time.mktime((*member.date_time, 0, 0, -1))
