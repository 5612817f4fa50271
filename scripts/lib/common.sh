# shellcheck shell=bash
# Shared by the scripts: where things are, and how a missing tool is installed.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/kseek-dev
export root cache
# The Python binding uses only the stable ABI, so cargo needs no interpreter to build it.
export PYO3_NO_PYTHON=1 PYO3_BUILD_EXTENSION_MODULE=1
# For a JVM that lives for seconds or minutes.
quick_java="-Xms256m -XX:MetaspaceSize=128m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"

say() { printf '%s\n' "$*" >&2; }

die() {
  say "${0##*/}: $*"
  exit 1
}

# Prints the comment at the top of the calling script.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
  exit 2
}

# need COMMAND DEBIAN_PACKAGE HOMEBREW_PACKAGE
need() {
  command -v "$1" >/dev/null || install_package "$@"
}

# install_package WHAT DEBIAN_PACKAGES HOMEBREW_PACKAGE
install_package() {
  local packages
  read -ra packages <<<"$2"
  say "Installing $1"
  if command -v apt-get >/dev/null; then
    apt_get update && apt_get install --no-install-recommends "${packages[@]}" && return
  elif command -v brew >/dev/null; then
    brew install "$3" >&2 && return
  fi
  die "install $1 and run this again (Debian, Ubuntu: sudo apt-get install $2; macOS: brew install $3)"
}

# Scripts that run side by side take turns, as apt would fail rather than wait.
apt_get() { as_admin flock --close /var/lib/apt apt-get -qq "$@" >&2; }

as_admin() {
  local admin=(env DEBIAN_FRONTEND=noninteractive)
  if [ "$(id -u)" != 0 ]; then
    # With no terminal, nobody can answer a password prompt.
    if [ -t 2 ]; then admin=(sudo "${admin[@]}"); else admin=(sudo -n "${admin[@]}"); fi
  fi
  "${admin[@]}" "$@"
}

need_clippy() {
  { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1 || rustup component add rustfmt clippy
}

# What the feature `kerberos` is built with. macOS has it all in its SDK.
need_gssapi() {
  [ "$(uname -s)" != Darwin ] || return 0
  command -v clang >/dev/null && pkg-config --exists mit-krb5-gssapi 2>/dev/null && return
  install_package "Kerberos's headers, and clang to read them" "clang libkrb5-dev pkg-config" krb5
}

# MIT's KDC and its tools, which are not on a user's PATH.
need_kdc() {
  PATH=$PATH:/usr/sbin
  if command -v brew >/dev/null; then PATH=$PATH:$(brew --prefix)/opt/krb5/sbin; fi
  command -v kinit >/dev/null && command -v krb5kdc >/dev/null && command -v kadmin.local >/dev/null && return
  local had_kdc
  had_kdc=$(command -v krb5kdc) || true
  install_package "MIT's KDC" krb5-admin-server krb5
  # With no realm its services cannot start, but Debian would have them try at every boot.
  if [ -z "$had_kdc" ] && command -v systemctl >/dev/null; then
    as_admin systemctl disable --quiet krb5-kdc krb5-admin-server
  fi
}

need_jdk() {
  has_jdk && return
  local package=default-jdk-headless
  if apt-cache show openjdk-17-jdk-headless >/dev/null 2>&1; then package=openjdk-17-jdk-headless; fi
  install_package "a JDK, version 17 or later" "$package" openjdk
  has_jdk || die "put a JDK of version 17 or later first on PATH"
}

has_jdk() {
  local release
  command -v javac >/dev/null || return
  release=$(java -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
  [ "${release:-0}" -ge 17 ]
}

quick_javac() {
  local flags
  read -ra flags <<<"$quick_java"
  javac "${flags[@]/#/-J}" "$@"
}

# python_tools NAME REQUIREMENT...: prints the bin directory of a cached environment that has them.
python_tools() {
  local environment=$cache/python-$1
  shift
  if [ "$(cat "$environment/requirements" 2>/dev/null)" != "$*" ] || ! "$environment/bin/python" -c ''; then
    python3 -c 'import ensurepip' 2>/dev/null || install_package "Python 3 with venv" python3-venv python
    python3 -m venv --clear "$environment" >&2 || return
    "$environment/bin/pip" install --quiet --no-compile --disable-pip-version-check "$@" >&2 || return
    echo "$*" >"$environment/requirements"
  fi
  echo "$environment/bin"
}

# Prints the bin directory of an environment for the Python package's tests and benchmarks.
python_test_tools() {
  local requirements
  read -rd '' -a requirements <"$root/python/tests/requirements.txt" || true
  python_tools test "${requirements[@]}"
}

# Prints the jars of Spark's own Kafka source, with commas between them.
spark_kafka_jars() {
  local spark artifact classpath files
  spark=$(sed -n 's/^pyspark==//p' "$root/python/tests/requirements.txt")
  classpath=$("$root/scripts/kafka" classpath) || return
  files=("${classpath%/*}"/kafka-clients-*.jar)
  for artifact in org.apache.spark:spark-{sql,token-provider}-kafka-0-10_2.13:"$spark" org.apache.commons:commons-pool2:2.12.1; do
    artifact=$("$root/scripts/kafka" jar "$artifact") || return
    files+=("$artifact"/*.jar)
  done
  (IFS=, && echo "${files[*]}")
}

is_listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }
