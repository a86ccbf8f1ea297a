#!/bin/bash
# Installs what is missing, builds Clinker, then builds and runs examples/grade.
#
#   tools/quickstart.sh [IMAGE]
#
# The example colour-grades the image, or one that it draws, into build/graded.png.
set -euo pipefail
images=()
for image; do
  images+=("$(realpath -m -- "$image")")
done
cd "$(dirname "$0")/.."
source tools/setup.sh

graded=$build/graded.png
(($# <= 1)) || fail "usage: tools/quickstart.sh [IMAGE]"
(($# == 0)) || [[ -f ${images[0]} ]] || fail "there is no file $1; usage: tools/quickstart.sh [IMAGE]"

install_packages "${build_packages[@]}"
build_clinker
example=$build/examples/grade
cmake -S examples/grade -B "$example" "${cmake_options[@]}" \
  -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DClinker_DIR="$build"
cmake --build "$example"

rm -f "$example/graded.png"
(cd "$example" && ./grade-image "${images[@]}" graded.png)
mv "$example/graded.png" "$graded"
echo "The result is $graded"
