# Sourced by the other scripts: where tools and builds are kept, and how tools are fetched.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${ROUNDPEN_BUILD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/roundpen-build}
target=${CARGO_TARGET_DIR:-$root/target}
mkdir -p "$cache"

fail() {
    echo "error: $*" >&2
    exit 1
}

# conda_install FOLDER ARGUMENT...: installs from conda-forge, unless that was done before.
conda_install() {
    local folder=$1
    shift
    [ "$(cat "$folder/.installed" 2>/dev/null)" != "$*" ] || return 0
    command -v micromamba >/dev/null || return 1
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >&2 || return 1
    echo "$*" >"$folder/.installed"
}

# Puts a Python with the packages of tests/requirements.txt first on PATH.
use_python() {
    local folder=$cache/python wanted=$root/tests/requirements.txt
    if ! cmp -s "$wanted" "$folder/requirements.txt"; then
        [ -x "$folder/bin/python" ] || python3 -m venv "$folder" || fail "the tests need Python 3.11 or later, with venv"
        [ -x "$folder/bin/uv" ] || "$folder/bin/python" -m pip install --quiet uv
        UV_NATIVE_TLS=1 "$folder/bin/uv" pip install --quiet --no-cache --python "$folder/bin/python" -r "$wanted"
        cp "$wanted" "$folder/requirements.txt"
    fi
    export PATH=$folder/bin:$PATH
}

# Finds a CUDA toolkit, or installs one from conda-forge.
use_cuda() {
    if ! command -v nvcc >/dev/null; then
        conda_install "$cache/cuda" cuda-version=13.0 cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev \
            cuda-driver-dev cuda-nvrtc-dev libcublas-dev libcurand-dev cuda-cccl ||
            fail "no CUDA toolkit; put nvcc on PATH, or install micromamba so that one can be fetched"
        export CUDA_HOME=$cache/cuda PATH=$cache/cuda/bin:$PATH
    fi
}
