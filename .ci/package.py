"""Builds this platform's command and wheel into target/dist, tries both outside the checkout, and writes checksums.

Its arguments go to Cargo, as in `python .ci/package.py --config .cargo/quick.toml`.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MATURIN = "maturin==1.17.3"
IS_WINDOWS = os.name == "nt"
COMMAND = "rightshape.exe" if IS_WINDOWS else "rightshape"
SMALL_MODEL = "smollm2-135m"


def run(*line: str | Path, folder: Path = ROOT, statuses: tuple[int, ...] = (0,)) -> str:
    print("+", *line, flush=True)
    done = subprocess.run(line, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if done.returncode not in statuses:
        sys.exit(f"{done.stdout}that ended with status {done.returncode}")
    return done.stdout


def installed(package: str | Path, folder: Path) -> Path:
    """Makes an environment with `package` in it, and returns the folder of its programs."""
    venv.create(folder, with_pip=True)
    programs = folder / ("Scripts" if IS_WINDOWS else "bin")
    run(programs / "pip", "install", "--quiet", "--only-binary", ":all:", package)
    return programs


def build_archive(target: Path, dist: Path, scratch: Path, cargo_options: list[str]) -> Path:
    # Windows gives the main thread 1 MB of stack, where the others give 8.
    flags = ["-Cstrip=symbols", *(["-Clink-arg=/STACK:8388608"] if IS_WINDOWS else [])]
    build = ["cargo", "rustc", "--release", "--locked", "--package=rightshape", "--bin=rightshape"]
    run(*build, *cargo_options, "--", *flags)
    version = tomllib.loads((ROOT / "Cargo.toml").read_text("utf-8"))["workspace"]["package"]["version"]
    name = f"rightshape-{version}-{run('rustc', '--print', 'host-tuple').strip()}"
    (scratch / name).mkdir()
    for file in target / "release" / COMMAND, ROOT / "README.md", ROOT / "LICENSE":
        shutil.copy(file, scratch / name)
    return Path(shutil.make_archive(str(dist / name), "zip" if IS_WINDOWS else "gztar", scratch, name))


def build_wheel(dist: Path, scratch: Path, cargo_options: list[str]) -> Path:
    run(installed(MATURIN, scratch / "builder") / "maturin", "build", "--release", "--out", dist, *cargo_options)
    [wheel] = dist.glob("*-abi3-*.whl")
    return wheel


def try_command(command: Path, folder: Path) -> None:
    """Takes what differs between platforms: a parser's process, a run's locks, a download and the kernels."""
    (folder / "inbox").mkdir(parents=True)
    receipt = (ROOT / "grammars/receipt/sample.txt").read_text("utf-8")
    (folder / "inbox/receipt.html").write_text(f"<pre>{receipt}</pre>", "utf-8")
    extract = [str(command), "extract", "--task", "receipt", "inbox", "--model"]
    run(*extract, "none", "--out", "run.jsonl", "--csv", "run.csv", folder=folder)
    if "2026-11-25" not in (folder / "run.csv").read_text("utf-8"):
        sys.exit(f"{command} did not read the receipt's date")
    # So small a model may fail the document.
    if "model" not in json.loads(run(*extract, SMALL_MODEL, folder=folder, statuses=(0, 1)))["readers"]:
        sys.exit(f"{command} did not run the model")


def try_wheel(wheel: Path, folder: Path) -> None:
    programs = installed(wheel, folder / "environment")
    try_command(programs / COMMAND, folder)
    call = "rightshape.extract(open('inbox/receipt.html', 'rb'), task='receipt', model='none')"
    run(programs / "python", "-c", f"import rightshape; assert {call}.accepted", folder=folder)


def main(cargo_options: list[str]) -> None:
    target = Path(json.loads(run("cargo", "metadata", "--no-deps", "--format-version=1"))["target_directory"])
    dist = target / "dist"
    shutil.rmtree(dist, ignore_errors=True)
    dist.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        archive = build_archive(target, dist, scratch, cargo_options)
        wheel = build_wheel(dist, scratch, cargo_options)

        shutil.unpack_archive(archive, scratch / "unpacked")
        [command] = scratch.glob(f"unpacked/*/{COMMAND}")
        try_command(command, scratch / "from-archive")
        try_wheel(wheel, scratch / "from-wheel")

    for file in archive, wheel:
        line = f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n"
        file.with_name(f"{file.name}.sha256").write_text(line, newline="\n")
        print(line, end="")


if __name__ == "__main__":
    main(sys.argv[1:])
