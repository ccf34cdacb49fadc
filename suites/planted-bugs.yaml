# What failure looks like. This suite is meant to fail: try it under each sanitizer.
name: planted-bugs
sanitizer: asan,ubsan
suppressions: [../suppressions/rocprofiler/v2]

builds:
  - name: bugs
    sources: [workloads/planted/bugs.c]

tests:
  - name: no-bug
    command: ["${build.bugs}"]

  - name: leak
    command: ["${build.bugs}", leak]
    requires: {sanitizer: [lsan, asan]}

  # The same leak twice more. Without harness, both of these exit 0 and print no report.
  - name: leak-behind-wrapper
    command: ${build.bugs} leak 2>/dev/null; true
    requires: {sanitizer: [lsan, asan]}
  - name: leak-before-_exit
    command: ["${build.bugs}", leak-then-_exit]
    requires: {sanitizer: [lsan, asan]}

  - name: use-after-free
    command: ["${build.bugs}", use-after-free]
    requires: {sanitizer: asan}

  - name: signed-overflow
    command: ["${build.bugs}", overflow]
    requires: {sanitizer: ubsan}

  - name: data-race
    command: ["${build.bugs}", race]
    requires: {sanitizer: tsan}

  # No finding, but no leak check either: unchecked.
  - name: raw-exit
    command: ["${build.bugs}", raw-exit]
    requires: {sanitizer: [lsan, asan]}
