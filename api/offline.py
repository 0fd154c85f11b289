"""Gathering what a machine without a network needs: wheels, and pretrained models."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterable
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..competition.runtime.errors import UserError
from ..features.pretrained.hub import files_of, locate


def gather_wheels(folder: Path) -> None:
    """Of pairstack and all it needs, as installed here. Torch is left to the machine's own."""
    wanted = [_own_source(), *(f"{name}=={version}" for name, version in needed().items())]
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", str(folder)]
    if subprocess.run([*command, *wanted], stdout=2, check=False).returncode:
        raise UserError("pip could not gather the wheels. Mend what it says above, and run again.")


def gather_models(models: Iterable[str], folder: Path) -> None:
    """As a cache of the hub, but without its links, which an upload would lose."""
    for model in (model for model in models if not Path(model).is_dir()):
        snapshot, revision = locate(model), model.partition("@")[2] or "main"
        home = folder / snapshot.parents[1].name
        for file in files_of(snapshot):
            copy = home / "snapshots" / snapshot.name / file.relative_to(snapshot)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        (home / "refs" / revision).parent.mkdir(parents=True, exist_ok=True)
        (home / "refs" / revision).write_bytes(snapshot.name.encode())
        if (listing := snapshot.parents[1] / "trees").is_dir():
            shutil.copytree(listing, home / "trees", dirs_exist_ok=True)


def needed() -> dict[str, str]:
    """The installed version of each dependency, at any remove."""
    found, seen, waiting = dict[str, str](), set(), [("pairstack", "")]
    while waiting:
        name, extra = waiting.pop()
        if (name, extra) in seen or name == "torch":
            continue
        seen.add((name, extra))
        found[name] = distribution(name).version
        for one in map(Requirement, distribution(name).requires or ()):
            if one.marker is None or one.marker.evaluate({"extra": extra}):
                waiting += [(canonicalize_name(one.name), own) for own in ("", *one.extras)]
    return {name: found[name] for name in sorted(found) if name != "pairstack"}


def _own_source() -> str:
    """Where pip got pairstack from."""
    own = distribution("pairstack")
    origin = json.loads(own.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    url = str(origin.get("url", ""))
    is_gone = url.startswith("file:") and not Path(url2pathname(urlsplit(url).path)).exists()
    if not url or is_gone:
        raise UserError(
            "The wheel or checkout that pairstack was installed from cannot be found. Install it "
            "again by its path or its git URL, and keep that."
        )
    return url
