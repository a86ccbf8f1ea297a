#!/bin/bash
# Copies the runner into FOLDER, and into FOLDER/lib the shared libraries that another Linux machine
# may lack. There, run it with FOLDER/lib in LD_LIBRARY_PATH.
set -euo pipefail
usage='usage: copy-runner.sh RUNNER FOLDER'
runner=${1:?$usage}
folder=${2:?$usage}

mkdir -p "$folder/lib"
cp "$runner" "$folder/clinker-run"
ldd "$runner" | awk '$2 == "=>" && $1 !~ /^lib(c|m|gcc_s|stdc\+\+)\./ { print $3 }' |
  xargs --no-run-if-empty cp --dereference --target-directory "$folder/lib"
