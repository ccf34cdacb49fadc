#!/bin/sh
# Fails unless the stand-in attacher can work here. It knows only x86-64, and Yama's scopes 2 and 3
# and some containers forbid ptrace.
# usage: ptrace_on_x86_64.sh C_COMPILER...
[ "$(uname -m)" = x86_64 ] || exit 1
folder=$(mktemp -d) || exit 0
trap 'rm -r "$folder"' EXIT
"$@" "${0%.sh}.c" -o "$folder/trial" && "$folder/trial"
# Only a refusal counts. Any other failure should break a test, and not skip it.
[ $? -ne 77 ]
