#!/usr/bin/env bash
# Installs the wheel of dist/ in a root folder whose only glibc is 2.28, and runs the shipped suites there.
# usage: check_old_glibc.sh               after scripts/release
#        check_old_glibc.sh COMMAND...    runs a command, such as bash, in that root instead
# It needs micromamba, and either root or user namespaces. GCC names the version of gcc in the root (default 14).
set -euo pipefail
script=$(realpath "$0")
repository=$(dirname "$(dirname "$script")")
gcc=${GCC:-14}
root=$(realpath -m "${CARGO_TARGET_DIR:-$repository/target}")/glibc-2.28-gcc-$gcc

# conda-forge's sysroot is the glibc of AlmaLinux 8, and its programs run on any glibc that old.
make_root() {
    rm -rf "$root"
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$root/usr" --relocate-prefix /usr \
        sysroot_linux-64=2.28 "gcc=$gcc" "gxx=$gcc" binutils bash coreutils grep sed python=3.11 pip
    cp -a "$root/usr/x86_64-conda-linux-gnu/sysroot/lib64" "$root/lib64"
    ln -s usr/bin "$root/bin"
    ln -s bash "$root/usr/bin/sh"
    mkdir -p "$root"/{dev,etc,proc,root,sys,tmp}
    echo "root:x:0:0::/root:/bin/bash" >"$root/etc/passwd"
    touch "$root/complete"
}

# The mounts belong to a namespace of their own, so they end with the command.
in_root() {
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(--map-root-user)
    # shellcheck disable=SC2016
    unshare --mount "${as_root[@]}" sh -ec '
        for folder in dev proc sys; do mount --rbind "/$folder" "$0/$folder"; done
        PATH=$PATH:/usr/sbin exec chroot "$0" env -i -C /root HOME=/root PATH=/usr/bin "$@"' "$root" "$@"
}

[ -e "$root/complete" ] || make_root
if [ $# -gt 0 ]; then
    in_root "$@"
    exit
fi

wheels=("$repository"/dist/harness-*.whl)
if [ ! -f "${wheels[0]}" ]; then
    echo "error: dist/ holds no wheel: run scripts/release first" >&2
    exit 2
fi
rm -rf "$root/root"
mkdir "$root/root"
cp "$repository"/dist/harness-*.{whl,tar.gz} "$root/root"
cat >"$root/root/check.sh" <<'END'
set -euo pipefail
python3 -c 'import os; found = os.confstr("CS_GNU_LIBC_VERSION"); print(found); assert found == "glibc 2.28"'
pip install --quiet --no-index --force-reinstall --root-user-action ignore harness-*.whl
python3 -m tarfile --extract harness-*.tar.gz archive
[ "$(sha256sum <archive/*/bin/harness)" = "$(sha256sum <"$(command -v harness)")" ]

harness doctor
harness init >/dev/null
for sanitizer in lsan asan,ubsan tsan; do
    harness run --sanitizer "$sanitizer" suites/rocprof.yaml

    # This suite is meant to fail. Each planted bug that the sanitizer can see must be found.
    harness run --sanitizer "$sanitizer" --out planted suites/planted-bugs.yaml >planted.log || [ $? = 1 ]
    python3 - <<'PYTHON'
import json, sys
without_finding = {"no-bug": "passed", "raw-exit": "unchecked", "deadlock-in-detach": "broken"}
ran = [test for test in json.load(open("planted/report.json"))["tests"] if test["status"] != "skipped"]
wrong = [test["name"] for test in ran if test["status"] != without_finding.get(test["name"], "failed")]
if wrong:
    sys.exit(f"{open('planted.log').read()}error: wrong verdicts in planted-bugs.yaml: {wrong}")
print(f"planted-bugs.yaml: all {len(ran)} tests that ran have the expected verdict")
PYTHON
done
END
in_root bash check.sh </dev/null
echo "The wheel passed on glibc 2.28 with gcc $gcc."
