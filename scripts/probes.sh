# shellcheck shell=bash
# The probes that scripts/dependencies.txt names. Each succeeds if the thing is there.

has_program() { command -v "$1"; }

# Succeeds if the compiler's preprocessor finds the condition true.
compiler_says() {
  local -a compiler
  read -ra compiler <<<"${CXX:-c++}"
  printf '#if !(%s)\n#error no\n#endif\n' "$1" | "${compiler[@]}" -std=c++20 -E -x c++ -
}

has_compiler() { compiler_says "__GNUC__ >= $1 || defined(__clang__)"; }

# Any one of the headers will do.
has_header() { compiler_says "$(printf '__has_include(<%s>) || ' "$@") 0"; }

has_library() {
  local -a compiler
  read -ra compiler <<<"${CXX:-c++}"
  [[ $("${compiler[@]}" -print-file-name="$1") == /* ]]
}

has_python() { python3 -c "import sys; sys.exit(sys.version_info < (3, $1))"; }

has_meson() {
  local version
  version=$(meson --version) && printf '%s\n' "$1" "$version" | sort --version-sort --check
}

has_cuda_headers() { "${root:?}/scripts/find-cuda-headers"; }

# The row's PyPI packages are in the project's own environment, at the versions given.
has_pinned() {
  local package name version
  for package in ${row_pypi:?}; do
    name=${package%%==*}
    version='*'
    [[ $package == *==* ]] && version=${package#*==}
    compgen -G "${deps:?}/venv/lib/python*/site-packages/${name//-/_}-$version.dist-info" || return 1
  done
}
