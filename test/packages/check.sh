#!/bin/bash
# Builds and runs an example from each way of getting Clinker, in a path with spaces, after the source
# and build folders are gone; then links it for aarch64. It takes the last commit, and builds the
# compiler twice, which is why the test suites leave it out.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tools/setup.sh
install_packages "${build_packages[@]}" dpkg-dev file git g++-aarch64-linux-gnu

checkout=$PWD
place=$(mktemp -d --tmpdir 'clinker packages.XXXXXX')
trap 'rm -rf "$place"' EXIT
export CCACHE_BASEDIR=$place CCACHE_NOHASHDIR=1
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
cd "$place"

# Shows a command's output only if it fails.
quietly() {
  "$@" >"$place/log" 2>&1 || { cat "$place/log"; fail "this failed: $*"; }
}

# build_app FOLDER OPTION...
build_app() {
  quietly cmake -B "$@" "${cmake_options[@]}" -DCMAKE_C_COMPILER=clang-19
  quietly cmake --build "$1"
}

# run_app WAY PROGRAM: runs a copy, so that nothing lies beside it.
run_app() {
  cp "$2" alone
  [[ $(./alone) == *'level -4.8 dB'* ]] || fail "the application from $1 gives a wrong result"
  [[ $(ldd alone) != *@(LLVM|clang)* ]] || fail "the application from $1 links LLVM"
  echo "from $1: it runs, and links $(ldd alone | awk '/=>/ { print $1 }' | xargs)"
}

git clone --quiet --bare "$checkout" 'the repository.git'
git clone --quiet 'the repository.git' source
cp -r source/examples/c99 'my app'
cp -r source/test/packages/fetch 'my fetcher'
quietly cmake -S source -B source/build "${cmake_options[@]}" -DCMAKE_C_COMPILER=clang-19
quietly cmake --build source/build
quietly cmake --install source/build --prefix first
quietly cpack --config source/build/CPackConfig.cmake -B package
mv first 'moved prefix'
rm -rf source

quietly apt-get install --simulate "$place"/package/clinker_*.deb
dpkg-deb --extract package/clinker_*.deb 'unpacked deb'
build_app 'by deb' -S 'my app' "-DCMAKE_PREFIX_PATH=$place/unpacked deb/usr"
run_app 'the .deb' 'by deb/meter'

build_app 'by prefix' -S 'my app' "-DCMAKE_PREFIX_PATH=$place/moved prefix"
run_app 'a moved prefix' 'by prefix/meter'
quietly 'moved prefix/bin/clinker' bench 'my app/loudness.clk' -D FRAMES=100
quietly 'moved prefix/bin/clinker-opt' 'my app/loudness.clk'

fetching=(-S 'my fetcher' "-DURL=file://$place/the repository.git" "-DAPP=$place/my app")
build_app 'by git' "${fetching[@]}"
run_app 'a git URL' 'by git/meter'
cmp 'by git/loudness.clinker/loudness.clk.cpp' 'by deb/loudness.clinker/loudness.clk.cpp'

# The target's OpenCL loader comes from Debian, with package lists of its own.
mkdir -p lists/partial
arm64=(apt-get -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::Lists=$place/lists"
  -o Dir::Cache=/dev/null)
quietly "${arm64[@]}" update
quietly "${arm64[@]}" download ocl-icd-libopencl1:arm64
dpkg-deb --extract ocl-icd-libopencl1_*.deb arm64
quietly cmake -B cross -G Ninja "${fetching[@]}" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "-DCLINKER_COMPILER=$place/moved prefix/bin/clinker" \
  "-DOpenCL_LIBRARY=$place/arm64/usr/lib/aarch64-linux-gnu/libOpenCL.so.1"
quietly cmake --build cross
[[ $(file cross/meter) == *aarch64* ]] || fail 'the cross build is not for aarch64'
! grep -q LLVM_DIR cross/CMakeCache.txt || fail 'a build of the runtime alone looks for LLVM'
echo 'for aarch64: it links'
