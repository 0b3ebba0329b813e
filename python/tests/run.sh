#!/bin/sh
# Builds the wheel, installs it into an environment of its own, and tests it there.
set -e
cd "$(dirname "$0")/../.."
python3 -m venv target/wheel
target/wheel/bin/pip install --quiet --no-compile maturin --requirement python/tests/requirements.txt
rm -rf target/wheels
target/wheel/bin/maturin build --release --quiet --out target/wheels
target/wheel/bin/pip install --quiet --force-reinstall --no-deps target/wheels/*.whl
target/wheel/bin/python -B -m unittest discover --start-directory python/tests
