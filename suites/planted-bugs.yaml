# What failure looks like. This suite is meant to fail: try it under each sanitizer.
name: planted-bugs
sanitizer: asan,ubsan
suppressions: [../suppressions/rocprofiler/v3]

defaults:
  track_handles: true

builds:
  - name: bugs
    sources: [workloads/planted/bugs.c]
  - name: standin
    library: true
    sources: [workloads/standin/standin.c, workloads/standin/tools.c, workloads/standin/buffer.c, workloads/standin/attach.c]
    link: [-ldl]
  - name: transpose
    sources: [workloads/apps/transpose.cpp]
    link: ["${build.standin}"]
  - name: buggy-tool
    library: true
    sources: [workloads/planted/buggy_tool.cpp]
  # A mock that has only the file name of HIP's library.
  - name: mock-hip
    library: true
    output: libamdhip64.so
    sanitize: false
    sources: [workloads/planted/mock_hip.c]
    flags: [-fno-omit-frame-pointer]
  - name: hip-callback
    sources: [workloads/planted/hip_callback.c]
    link: ["${build.mock-hip}"]
  - name: hip-handles
    sources: [workloads/planted/hip_handles.c]
    link: ["${build.mock-hip}"]
  - name: comgr-callback
    sources: [workloads/planted/comgr_callback.c]
    flags: ["-I${rocm}/include", "-L${rocm}/lib", "-Wl,-rpath,${rocm}/lib"]
    link: [-lamd_comgr]
    requires: {command: "ls -d ${rocm}/include/amd_comgr*"}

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

  # This leak is on the stand-in SDK's worker thread, while the tool finalizes.
  - name: leak-in-tool-buffer
    command: ["${build.transpose}"]
    tools: ["${build.buggy-tool}"]
    env: {PLANTED_BUG: leak-in-buffer}
    requires: {sanitizer: [lsan, asan]}

  # The tool's finalize reads a static object that the SDK's order at exit has destroyed by then.
  - name: dead-static-in-finalize
    command: ["${build.transpose}"]
    tools: ["${build.buggy-tool}"]
    env: {PLANTED_BUG: dead-static}
    requires: {sanitizer: asan}

  # No leak check can see device memory. Tracking the calls does, under every sanitizer.
  - name: forgotten-mock-hipFree
    command: ["${build.hip-handles}"]

  # The tool keeps a record of every attach. All are reachable, so the leak check passes.
  - name: growth-with-each-attach
    tool: {library: "${build.buggy-tool}", attach_cycles: 6, max_growth: 1KiB}
    env: {PLANTED_BUG: growth}
    requires: {sanitizer: [lsan, asan]}

  # The tool's detach waits for a thread, and holds the lock that this thread needs. The stacks that
  # are taken at the timeout show both.
  - name: deadlock-in-detach
    tool: {library: "${build.buggy-tool}", attach_cycles: 1}
    env: {PLANTED_BUG: deadlock}
    timeout: 3s

  # The rules excuse what HIP and comgr leak. These leaks have those libraries on their stacks, but
  # are the program's own. Without harness, the same rules hide both.
  - name: leak-in-mock-hip-callback
    command: ["${build.hip-callback}"]
    requires: {sanitizer: [lsan, asan]}
  - name: leak-in-comgr-callback
    labels: [rocm]
    command: ["${build.comgr-callback}"]
    requires: {sanitizer: [lsan, asan]}
