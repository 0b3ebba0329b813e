#!/bin/sh
# Lints and type-checks the page's scripts, and holds the vendored libraries against their releases. Needs Node 20.
# With --write, it formats them first.
set -e
cd "$(dirname "$0")/../.."
pages=src/serve/pages modules=target/scripts/node_modules
mkdir -p target/scripts
cp tests/clients/package.json target/scripts/
npm install --prefix target/scripts --silent --no-audit --no-fund --ignore-scripts

cmp $modules/preact/dist/preact.module.js $pages/vendor/preact.js
cmp $modules/preact/hooks/dist/hooks.module.js $pages/vendor/hooks.js
cmp $modules/htm/dist/htm.module.js $pages/vendor/htm.js
# A template's white space is its text, so templates stay as they are written.
$modules/.bin/prettier "${1:---check}" --print-width 120 --arrow-parens avoid --embedded-language-formatting off $pages/*.js
$modules/.bin/oxlint --deny-warnings $pages/*.js
$modules/.bin/tsc --project tests/clients
