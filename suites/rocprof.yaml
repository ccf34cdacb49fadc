# A tool library on the rocprofiler ABI, and applications that it traces.
# Tests labelled `standin` need no ROCm and no GPU: workloads/standin/ plays the runtime and the SDK.
# Those labelled `sdk` use the real rocprofiler SDK, those labelled `rocm` ROCm's other libraries, and
# those labelled `gpu` a GPU too. They skip without.
# Those labelled `planted` show that this machine finds a bug of each kind.
name: rocprof
sanitizer: lsan
suppressions: [../suppressions/rocprofiler/v3]

variables:
  rocm_flags: ["-I${rocm}/include", "-L${rocm}/lib", "-Wl,-rpath,${rocm}/lib"]

builds:
  - name: standin
    library: true
    sources: [workloads/standin/standin.c, workloads/standin/tools.c, workloads/standin/buffer.c, workloads/standin/attach.c]
    link: [-ldl]
  - name: trace-tool
    library: true
    sources: [workloads/tool/trace_tool.cpp]
    flags: [-std=c++17]
  - name: transpose
    sources: [workloads/apps/transpose.cpp]
    link: ["${build.standin}"]
  - name: multistream
    sources: [workloads/apps/multistream.cpp]
    link: ["${build.standin}"]
  - name: server
    sources: [workloads/apps/server.cpp]
    link: ["${build.standin}"]
  - name: attacher
    sources: [workloads/standin/attacher/main.c, workloads/standin/attacher/tracee.c, workloads/standin/attacher/process.c]
    sanitize: false
    requires: {command: [sh, workloads/needs/ptrace_on_x86_64.sh, "${cc}"]}
  - name: planted
    sources: [workloads/planted/bugs.c]
  - name: markers
    sources: [workloads/sdk/markers.c]
    flags: ["${rocm_flags}"]
    link: [-lrocprofiler-sdk-roctx]
    requires: &sdk
      files: ["${rocm}/include/rocprofiler-sdk/rocprofiler.h", "${rocm}/include/rocprofiler-sdk-roctx/roctx.h"]
  - name: marker-tool
    library: true
    sources: [workloads/sdk/marker_tool.c]
    flags: ["${rocm_flags}", -D__HIP_PLATFORM_AMD__]
    link: [-lrocprofiler-sdk]
    requires: *sdk
  - name: hsa-lifecycle
    sources: [workloads/rocm/hsa_lifecycle.c]
    flags: ["${rocm_flags}"]
    link: [-lhsa-runtime64]
    requires: {files: "${rocm}/include/hsa/hsa.h"}
  - name: hip-query
    sources: [workloads/rocm/hip_query.cpp]
    flags: ["${rocm_flags}"]
    link: [-lamdhip64]
    requires: {files: "${rocm}/include/hip/hip_runtime_api.h"}
  - name: comgr-compile
    sources: [workloads/rocm/comgr_compile.c]
    flags: ["${rocm_flags}"]
    link: [-lamd_comgr]
    requires: {command: "ls -d ${rocm}/include/amd_comgr*"}
  # hipcc builds for the GPUs that it finds, so its product is not cached. Only the host code is instrumented.
  - name: vector-streams
    command: ["${rocm}/bin/hipcc", "${sanitizer_flags}", -pthread, workloads/rocm/vector_streams.hip, -o, "${output}"]
    requires: {programs: "${rocm}/bin/hipcc"}

defaults:
  timeout: 60s
  track_handles: true
  env:
    TRACE_OUTPUT: ${test_dir}/trace.csv

tests:
  - name: transpose
    labels: [standin]
    command: ["${build.transpose}", 4]
    expect_output: "transpose: 0 errors"

  - name: transpose-traced
    labels: [standin]
    command: ["${build.transpose}", 4]
    tools: ["${build.trace-tool}"]
    expect_output: wrote 5 records

  - name: multistream-traced
    labels: [standin]
    command: ["${build.multistream}", 4]
    tools: ["${build.trace-tool}"]
    expect_output: wrote 32 records

  - name: transpose-region
    labels: [standin, detach]
    command: ["${build.transpose}", 4, "${build.trace-tool}"]
    env: {ROCP_TOOL_ATTACH: 1}
    expect_output: wrote 6 records

  # The pipes throw away each program's exit status. Its reports still count.
  - name: wrapper-script
    labels: [standin]
    command: |
      ${build.transpose} 2 2>&1 | tail -n 1
      ${build.multistream} 2 2>&1 | tail -n 1
      echo "$(wc -l < "$TRACE_OUTPUT") rows"
    tools: ["${build.trace-tool}"]
    expect_output: ^19 rows$

  # No application: harness's own host calls the tool as the SDK would.
  - name: lifecycle
    labels: [standin, detach]
    tool: {library: "${build.trace-tool}", attach_cycles: 1}
    expect_output: wrote 2 records

  - name: reattach
    labels: [standin, detach]
    tool: {library: "${build.trace-tool}", attach_cycles: 5}
    expect_output: (.*wrote 2 records\n){5}

  - name: async-output
    labels: [standin, detach]
    tool: {library: "${build.trace-tool}", attach_cycles: 2}
    env: {TRACE_ASYNC_MS: 100}
    expect_output: (.*wrote 2 records\n){2}

  # clang's profile shows that the detach path really ran.
  - name: detach-path-ran
    labels: [detach]
    requires: {compiler: clang}
    tool: {library: "${build.trace-tool}", attach_cycles: 1}
    must_run: [tool_detach, rocprofiler::tool::generate_output, tool_finalize]

  # The attacher borrows a sleeping thread of the target, and makes it call the tool. The last
  # output is still being written when the stop signal comes.
  - name: attach
    labels: [standin, detach, attach]
    command: ["${build.server}"]
    env: {TRACE_ASYNC_MS: 200}
    attach:
      command: &attacher ["${build.attacher}", "${pid}", "${build.trace-tool}", 50]
      expect_output: &detached "Detaching from .* :: success"
      ready_thread: rocp-bg-attach
      cycles: 2
      stop_signal: INT
    shutdown_grace: 30s
    expect_output: (?s)(wrote \d+ records.*){2}

  - name: attach-no-handler
    labels: [standin, detach, attach]
    command: ["${build.server}", --no-handler]
    attach: {command: *attacher, expect_output: *detached, stop_signal: TERM}
    expect_output: wrote \d+ records

  # ROCm 7.1 and 7.2 borrow the main thread, and say nothing of the detach.
  - name: attach-main-thread
    labels: [standin, detach, attach]
    command: ["${build.server}"]
    env: {STANDIN_ROCM_7_1: 1}
    attach:
      command: *attacher
      expect_output: &attached "Attaching to .* :: success"
      ready_output: "server: ready"
      cycles: 2
    expect_output: (?s)(wrote \d+ records.*){2}

  # Each of these plants a bug, and is broken on a machine whose sanitizer does not find it.
  - name: sees-a-leak
    labels: [planted]
    requires: {sanitizer: [lsan, asan]}
    command: ["${build.planted}", leak]
    expect_finding: leak

  - name: sees-a-use-after-free
    labels: [planted]
    requires: {sanitizer: asan}
    command: ["${build.planted}", use-after-free]
    expect_finding: heap-use-after-free

  - name: sees-an-overflow
    labels: [planted]
    requires: {sanitizer: ubsan}
    command: ["${build.planted}", overflow]
    expect_finding: signed-integer-overflow

  - name: sees-a-race
    labels: [planted]
    requires: {sanitizer: tsan}
    command: ["${build.planted}", race]
    expect_finding: data-race

  - name: sdk-lifecycle
    labels: [sdk]
    tool: {library: "${build.marker-tool}"}
    expect_output: '^marker-tool: [1-9]\d* calls, [1-9]\d* records'

  - name: sdk-markers-traced
    labels: [sdk]
    command: ["${build.markers}"]
    tools: ["${build.marker-tool}"]
    expect_output: "^marker-tool: 301 calls, 301 records"

  - name: sdk-markers-profiled
    labels: [sdk]
    requires: {programs: "${rocm}/bin/rocprofv3"}
    command: ["${rocm}/bin/rocprofv3", --marker-trace, --output-format, csv, -d, "${test_dir}", --, "${build.markers}"]
    expect_output: ["markers: done", 'marker_api_trace\.csv']

  - name: hsa-lifecycle
    labels: [rocm]
    command: ["${build.hsa-lifecycle}"]
    expect_output: "^hsa: "

  - name: hip-query
    labels: [rocm]
    command: ["${build.hip-query}"]
    expect_output: '^hip: \d+ devices'

  - name: comgr-compile
    labels: [rocm]
    command: ["${build.comgr-compile}"]
    expect_output: "^comgr: 1 object"

  - name: hip-streams
    labels: [gpu]
    gpus: 1
    command: ["${build.vector-streams}", 4]
    expect_output: &no-errors "vector-streams: 0 errors"

  - name: hip-streams-profiled
    labels: [gpu]
    gpus: 1
    requires: {programs: "${rocm}/bin/rocprofv3"}
    command: ["${rocm}/bin/rocprofv3", --kernel-trace, --memory-copy-trace, -d, "${test_dir}", --, "${build.vector-streams}", 4]
    expect_output: *no-errors

  # This waits for no attach thread and no line about the detach, since ROCm 7.1 and 7.2 have neither.
  - name: hip-streams-attached
    labels: [gpu, attach]
    gpus: 1
    requires:
      programs: ${rocm}/bin/rocprofv3
      command: ${rocm}/bin/rocprofv3 --help | grep -q -e --attach-duration-msec
    command: ["${build.vector-streams}", 2, --until-stopped]
    attach:
      command: ["${rocm}/bin/rocprofv3", --attach, "${pid}", --attach-duration-msec, 500, --kernel-trace, -d, "${test_dir}"]
      expect_output: *attached
      ready_output: "vector-streams: ready"
      cycles: 2
    shutdown_grace: 30s
    expect_output: *no-errors
