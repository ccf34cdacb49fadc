#!/usr/bin/env bash
# Installs harness outside the checkout, and runs the shipped suite with it.
# usage: check_install.sh [package] [git]     (default: both)
# The package holds the working tree; the git install holds HEAD. The checkout's own debug build of harness is removed.
set -euo pipefail
repository=$(dirname "$(dirname "$(realpath "$0")")")
cd "$repository"
# Shared, so that the dependencies are not built again.
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
work=$(mktemp -d)

# In one target folder, cargo takes a build of harness from any source for a build of any other.
forget_harness() {
    cargo clean --quiet --locked --target-dir "$target" --package harness
}
trap 'rm -rf "$work"; forget_harness' EXIT

check() {
    local name=$1 started=$SECONDS
    shift
    forget_harness
    # The tool host is harness itself, so it must also be right when optimized. Its dependencies need not be.
    cargo --config profile.dev.package.harness.opt-level=1 --config profile.dev.package.harness.debug-assertions=false \
        install --quiet --debug --locked --target-dir "$target" --root "$work/$name" "$@"
    # So that the installed binary cannot lean on its sources.
    rm -rf "$work/source"
    mkdir "$work/$name/empty"
    (
        cd "$work/$name/empty"
        export PATH=$work/$name/bin:$PATH HARNESS_CACHE_DIR=$work/cache
        harness init >/dev/null
        harness run --sanitizer lsan suites/rocprof.yaml
        if command -v clang-19 >/dev/null; then
            harness run --sanitizer asan --cc clang-19 --label detach suites/rocprof.yaml
        fi
    )
    echo "installed from $name, and the shipped suite passed: $((SECONDS - started)) s"
}

[ $# -gt 0 ] || set -- package git
for source in "$@"; do
    case $source in
    package)
        cargo package --quiet --locked --no-verify --allow-dirty --target-dir "$work/packaging"
        mkdir "$work/source"
        tar -xzf "$work"/packaging/package/harness-*.crate -C "$work/source" --strip-components 1 --touch
        check package --path "$work/source"
        ;;
    git) check git --git "file://$repository" --rev "$(git rev-parse HEAD)" harness ;;
    *)
        echo "error: \`$source\` is neither package nor git" >&2
        exit 2
        ;;
    esac
done
