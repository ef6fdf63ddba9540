# Functions that the other scripts source, to install dependencies on Debian or Ubuntu and to build a preset.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/build/venv

build_packages=(g++ ninja-build libarchive-dev libcli11-dev libfast-float-dev libfmt-dev libhwy-dev libpng-dev
  libssl-dev libzstd-dev nlohmann-json3-dev ocl-icd-libopencl1 opencl-c-headers zlib1g-dev python3-dev python3-venv)
stokhos_packages=(libtrilinos-{kokkos,stokhos,teuchos}-dev)

is_installed() {
  local package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || return 1
  done
}

install_packages() {
  local missing=() package as_root=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_python_packages() {
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet "$@" >&2
}

# install_build_tools [PACKAGE...]. Takes CMake from pip if the system's is too old.
install_build_tools() {
  install_packages "${build_packages[@]}" "$@"
  dpkg --compare-versions "$(cmake --version 2>/dev/null | sed -n '1s/.* //p')" ge 4.4 && return
  install_python_packages 'cmake>=4.4'
  PATH=$("$venv/bin/python" -c 'import cmake; print(cmake.CMAKE_BIN_DIR)'):$PATH
}

# Prints the options with which clang's tools read the headers of the GCC that builds the library.
print_clang_options() {
  local gcc
  gcc=$(dirname "$("${CXX:-c++}" -print-libgcc-file-name)")
  printf '%s\n' "--gcc-install-dir=$gcc" "-idirafter$gcc/include"
}

has_nvidia_gpu() { nvidia-smi -L >/dev/null 2>&1; }

# Prints the newest major version of CUDA that the driver supports, or 13 without a GPU.
get_cuda_major_version() {
  if has_nvidia_gpu && (($(nvidia-smi --query-gpu=driver_version --format=csv,noheader | sed -n '1s/\..*//p') < 580)); then
    echo 12
  else
    echo 13
  fi
}

# Without the CUDA toolkit, NVRTC comes from NVIDIA's pip package. It must not be newer than the driver.
install_nvrtc() {
  local major package='nvidia-cuda-nvrtc==13.0.*'
  major=$(get_cuda_major_version)
  ((major == 13)) || package=nvidia-cuda-nvrtc-cu12
  [[ -e ${CUDA_HOME:-/usr/local/cuda}/lib64/libnvrtc.so.$major ]] && return
  install_python_packages "$package"
  nvrtc_directory=$(find "$venv" -name "libnvrtc.so.$major" -printf '%h' -quit)
  export LD_LIBRARY_PATH=$nvrtc_directory${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# configure_preset PRESET [CMAKE OPTION...]
configure_preset() {
  # GCC is a tenth faster if it rarely collects garbage. The run path lets the programs find NVRTC without this script.
  CXXFLAGS="${CXXFLAGS:-} --param=ggc-min-heapsize=1000000" cmake -S "$root" --preset "$@" \
    -DCMAKE_BUILD_RPATH="${nvrtc_directory:-}" -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache)" >/dev/null
}

# build_preset PRESET [TARGET]
build_preset() {
  # ccache needs this sloppiness to cache the users of a precompiled header. Its key omits what -march=native expands
  # to, so the namespace supplies that.
  CCACHE_SLOPPINESS=pch_defines,time_macros \
    CCACHE_NAMESPACE=sparsa-$("${CXX:-c++}" -march=native -dM -E -x c++ /dev/null | sort | cksum | cut -d ' ' -f 1) \
    cmake --build "$root/build/$1" --parallel "$(nproc)" --target "${2:-all}" >&2
}
