#!/bin/sh
# Installs the Python clients where tests/it/serve/clients.rs looks for them.
set -e
cd "$(dirname "$0")/../.."
python3 -m venv target/clients
target/clients/bin/pip install --quiet --requirement tests/clients/requirements.txt
