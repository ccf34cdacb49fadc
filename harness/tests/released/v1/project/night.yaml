name: night
sanitizer: asan,ubsan
suppressions: night.supp
builds:
  - {name: bugs, sources: bugs.c, flags: [-O0, -pthread]}
  - {name: tool, sources: tool.c, flags: -O0, library: true}
tests:
  - name: clean
    command: ["${build.bugs}"]
    labels: [sharded, quick]
    env: {ASAN_OPTIONS: detect_odr_violation=0}
  - name: new-leak
    command: ["${build.bugs}", leak-list]
    labels: sharded
  - name: known-leak
    command: ["${build.bugs}", leak-twice]
  - name: fixed-leak
    command: ["${build.bugs}", "${env.OLD_BUG:-none}"]
  - name: vendor-leak
    command: ["${build.bugs}", leak-vendor]
    labels: sharded
    depends_on: clean
  - name: over-budget
    command: ["${build.bugs}", leak-over-budget]
  - name: use-after-free
    command: ["${build.bugs}", use-after-free]
  - name: undefined
    command: ["${build.bugs}", overflow, shift, leak-vendor]
    labels: sharded
  - name: window
    tool: {library: "${build.tool}", attach_cycles: 3}
  - name: flaky
    command: ${build.bugs} && ! mkdir tried
    retries: 1
  - name: signalled
    command: ["${build.bugs}", terminate]
  - name: unchecked
    command: ["${build.bugs}", raw-exit]
  - name: helper
    command: [echo, valid]
    helper: true
  - name: skipped
    command: ["${build.bugs}"]
    requires: {files: no-such-file}
