name: every-key
sanitizer: [asan]
suppressions: [night.supp]
leak_check: true
variables:
  word: hello
  words: ["${word}", again]
builds:
  - name: tool
    sources: [tool.c]
    flags: [-O0]
    library: true
    output: libreleased.so
  - name: bugs
    sources: bugs.c
    flags: -O0
    link: [-pthread]
    sanitize: true
    requires: {files: bugs.c}
  - name: by-command
    command: ["${cc}", "${sanitizer_flags}", -pthread, "${suite_dir}/bugs.c", -o, "${output}"]
    inputs: [bugs.c]
defaults:
  timeout: 5m
  shutdown_grace: 30
  kill_grace: 2500ms
  labels: all
  env: {NUMBER: 1, SWITCH: true}
ctest:
  build_dir: tree
  config: Release
  overrides:
    - {match: ^from-ctest$, labels: overridden, expect_output: listed}
tests:
  - name: variables
    command: >-
      echo ${words} ${sanitizer} ${env.CC} ${env.UNSET:-default} $${NUMBER} $SWITCH $${HOME-removed}
      && test -d ${test_dir} -a -d ${suite_dir} -a -d ${rocm} -a -f ${runtime} -a -n ${cxx}
      && test -f pool.c
    env: {HOME: ~}
    cwd: bits
    helper: true
    expect_output: ^hello again asan gcc default 1 true removed$
    reject_output: [error]
  - name: requirements
    command: ["${build.by-command}"]
    requires:
      programs: [sh]
      files: [bugs.c]
      env: [CC]
      sanitizer: [asan, tsan]
      compiler: gcc
      command: ["true"]
    depends_on: [variables]
    serial: true
    locks: [disk]
    retries: 1
    unwinder: slow
  - name: endings
    command: ["${build.bugs}", terminate]
    expect_exit: [3, SIGTERM, nonzero]
    leak_check: false
    preload_runtime: false
    unwinder: fast
  - name: allowed
    command: ${build.by-command} && ${build.bugs} raw-exit
    allow_unchecked: [bugs]
    expect_exit: any
    preload_runtime: auto
    unwinder: auto
    suppressions: suppressions/vendor/v3
  - name: tool
    tool: {library: "${build.tool}", attach_cycles: 2}
  - name: tools
    command: ["${build.bugs}"]
    tools: ["${build.tool}"]
  - name: attach-by-thread
    command: ["${build.bugs}", serve]
    attach:
      command: [echo, attached, "${pid}"]
      ready_thread: server
      expect_output: ^attached [0-9]+$
      cycles: 2
      hold: 10ms
      stop_signal: TERM
  - name: attach-by-output
    command: ["${build.bugs}", serve]
    attach: {command: ["true"], ready_output: ready}
  - name: gpu
    command: ["${build.bugs}"]
    gpus: 1
    gfx: [gfx90*]
  - name: device-asan
    command: ["${build.bugs}"]
    gpus: 2
    device_asan: true
  - name: must-run
    command: ["${build.bugs}"]
    must_run: [main]
    requires: {compiler: clang}
