# The set-up that quickstart.sh, check.sh and .ci/run share: Debian 12's packages, the Python test
# tools, and the build. They source it from the root of the repository.

build=$PWD/build
python=$build/venv/bin/python

build_packages=(
  ccache clang-19 cmake g++ lld-19 ninja-build pkg-config
  libclang-19-dev libclang-cpp19-dev libgtest-dev llvm-19-dev
  libcli11-dev libdeflate-dev libfmt-dev libstb-dev libxxhash-dev nlohmann-json3-dev zlib1g-dev
  libonnx-dev libprotobuf-dev ocl-icd-opencl-dev opencl-clhpp-headers pocl-opencl-icd
)
test_packages=(
  dataset-fashion-mnist graphviz libclblast-dev libopenmpi-dev libpcre2-dev libutf8proc-dev
  llvm-19-tools locales oclgrind openmpi-bin python3-venv
)

# ccache needs this to keep what is compiled with a precompiled header.
export CCACHE_SLOPPINESS=pch_defines,time_macros

cmake_options=(
  -G Ninja
  -DCMAKE_CXX_COMPILER=clang++-19
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
  -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld
)

fail() {
  printf 'error: %s\n' "$1" >&2
  exit 1
}

# Whether sudo lets this user in. It may ask for a password only where someone can type one.
sudo_works() {
  command -v sudo >/dev/null && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }
}

# Installs those of the named packages that are missing.
install_packages() {
  command -v dpkg-query >/dev/null ||
    fail "this script needs Debian 12. Elsewhere, install the likes of these and run CMake: $*"
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    sudo_works || fail "packages are missing, and only root can install them. Ask for this to be run:
  apt-get update && apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Installs a requirements file into the build folder's own Python. With all present, pip stays offline.
install_python_tools() {
  [[ -x $build/venv/bin/pip ]] || /usr/bin/python3 -m venv "$build/venv"
  "$python" -m pip install --quiet --disable-pip-version-check --requirement "$1"
}

# Builds the named targets, or all. A folder that is configured already keeps its settings.
build_clinker() {
  [[ -f $build/build.ninja || -f $build/Makefile ]] ||
    cmake -S . -B "$build" "${cmake_options[@]}" -DCMAKE_C_COMPILER=clang-19
  cmake --build "$build" --parallel "$(nproc)" ${1:+--target "$@"}
}
