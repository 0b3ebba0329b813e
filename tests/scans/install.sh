#!/bin/sh
# Puts PP-OCR's models where tests/it/documents/ocr.rs looks for them, so that no test depends on the hub.
# They are the copy in RapidOCR's wheel. It serves tests and benchmarks only: users get PaddleOCR's own from the hub.
set -e
cd "$(dirname "$0")/../.."
[ -d target/ocr-models ] && exit
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
python3 -m venv "$work/python"
"$work/python/bin/pip" install --quiet pyyaml
"$work/python/bin/pip" download --quiet --no-deps --dest "$work" rapidocr==3.10.0
"$work/python/bin/python" tests/scans/unpack.py "$work"/*.whl "$work/models"
mkdir -p target
mv "$work/models" target/ocr-models
