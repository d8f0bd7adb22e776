"""The pinned checkpoints, and the graphs built from them in the user's cache."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from jumar.core.errors import BadInput, unknown
from jumar.packs import check_hash, staged

PUBLISHER = "HuggingFaceTB"
QUANTISATION = "int8-block32"


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    sha256: str

    def graph(self) -> Path:
        """The folder with the built graph. The first call downloads the checkpoint."""
        target = user_cache_path("jumar") / "models" / f"{self.name}-{self.sha256[:16]}-{QUANTISATION}"
        if not target.exists():
            from jumar.models.embedded.graph import build_graph

            source = self._download()
            with staged(target) as staging:
                build_graph(source, staging)
                shutil.copyfile(source / "tokenizer.json", staging / "tokenizer.json")
        return target

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download

        repository = f"{PUBLISHER}/{self.name}"
        try:
            for file in ("config.json", "tokenizer.json", "model.safetensors"):
                path = Path(hf_hub_download(repository, file, revision=self.revision))
        except Exception as error:
            raise BadInput(f"cannot download {repository} from the Hugging Face hub: {error}") from error
        check_hash(path, self.sha256)
        return path.parent


CHECKPOINTS = (
    Checkpoint(
        "SmolLM2-135M-Instruct",
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
    ),
    Checkpoint(
        "SmolLM2-360M-Instruct",
        "a10cc1512eabd3dde888204e902eca88bddb4951",
        "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e",
    ),
    Checkpoint(
        "SmolLM2-1.7B-Instruct",
        "31b70e2e869a7173562077fd711b654946d38674",
        "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
    ),
)


def checkpoint(name: str) -> Checkpoint:
    by_name = {checkpoint.name: checkpoint for checkpoint in CHECKPOINTS}
    if name not in by_name:
        raise unknown("embedded model", name, by_name)
    return by_name[name]
