#!/bin/sh
# Lints and type-checks the page's scripts, and holds the vendored libraries against their releases. Needs Node 20.
set -e
cd "$(dirname "$0")/../.."
pages=src/serve/pages modules=target/scripts/node_modules
mkdir -p target/scripts
cp tests/clients/package.json target/scripts/
npm install --prefix target/scripts --silent --no-audit --no-fund --ignore-scripts

cmp $modules/preact/dist/preact.module.js $pages/vendor/preact.js
cmp $modules/preact/hooks/dist/hooks.module.js $pages/vendor/hooks.js
cmp $modules/htm/dist/htm.module.js $pages/vendor/htm.js
$modules/.bin/oxlint --deny-warnings $pages/*.js
$modules/.bin/tsc --project tests/clients
