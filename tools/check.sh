#!/bin/bash
# Installs what is missing, builds Clinker and runs all its tests.
# Each suite leaves a JUnit report in build/results/.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/setup.sh

rm -rf "$build/results"
install_packages "${build_packages[@]}" "${test_packages[@]}"
install_python_tools test/requirements.txt
build_clinker
mkdir -p "$build/results"

status=0
"$python" /usr/lib/llvm-19/build/utils/lit/lit.py --succinct --verbose \
  --xunit-xml-output "$build/results/lit.xml" test || status=1
"$python" -m pytest --quiet --numprocesses "$(nproc)" --junit-xml "$build/results/execution.xml" \
  test/execution || status=1
exit $status
