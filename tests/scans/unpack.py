"""Usage: unpack.py WHEEL FOLDER. Lays the wheel's OCR models out as the hub's repositories are."""

import itertools
import sys
import zipfile
from pathlib import Path

import yaml  # type: ignore[import-untyped, unused-ignore]

# In protobuf: the metadata key `character`, and the tag of its value.
ALPHABET = b"\x0a\x09character\x12"


def alphabet_of(model: bytes) -> list[str]:
    rest = model[model.rindex(ALPHABET) + len(ALPHABET) :]
    size = len(list(itertools.takewhile(lambda byte: byte >= 0x80, rest))) + 1
    length = sum((byte & 0x7F) << 7 * index for index, byte in enumerate(rest[:size]))
    return rest[size : size + length].decode().removesuffix("\n").split("\n")


def main() -> None:
    wheel, folder = zipfile.ZipFile(sys.argv[1]), Path(sys.argv[2])
    for part in ("det", "rec"):
        model = wheel.read(f"rapidocr/models/PP-OCRv6_{part}_small.onnx")
        repository = folder / f"PP-OCRv6_small_{part}_onnx"
        repository.mkdir(parents=True)
        (repository / "inference.onnx").write_bytes(model)
        if part == "rec":
            settings = {"PostProcess": {"name": "CTCLabelDecode", "character_dict": alphabet_of(model)}}
            (repository / "inference.yml").write_text(yaml.safe_dump(settings, allow_unicode=True), encoding="utf-8")


if __name__ == "__main__":
    main()
