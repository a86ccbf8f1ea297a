#!/bin/bash
# Measures what the runtime costs an application: time to the first result, host time in a warm
# call, and size.
#
#   tools/bench/overhead/measure.sh [CLINKER_BUILD_FOLDER]
set -euo pipefail
here=$(dirname "$(realpath "$0")")
build=$(realpath "${1:-$here/../../../build}")
folder=$build/bench/overhead

cmake -S "$here" -B "$folder" -G Ninja -DCMAKE_BUILD_TYPE=Release -DClinker_DIR="$build" \
  -DCMAKE_EXPORT_COMPILE_COMMANDS=ON >&2
cmake --build "$folder" >&2

# On PoCL, the program cache is warm from the third run on.
for _ in 1 2; do
  "$folder/overhead" >/dev/null
done
"$folder/overhead"
bytes=$(($(stat -c %s "$folder/overhead") - $(stat -c %s "$folder/empty")))
echo "added to a stripped program: $((bytes / 1000)) KB, with the model"
