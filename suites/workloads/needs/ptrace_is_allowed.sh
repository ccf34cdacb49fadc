#!/bin/sh
# Fails if this machine forbids ptrace, as Yama's scopes 2 and 3 and some containers do.
# usage: ptrace_is_allowed.sh C_COMPILER...
folder=$(mktemp -d) || exit 0
trap 'rm -r "$folder"' EXIT
"$@" "${0%.sh}.c" -o "$folder/trial" && "$folder/trial"
# Only a refusal counts. Any other failure should break a test, and not skip it.
[ $? -ne 77 ]
