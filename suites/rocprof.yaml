# A tool library on the rocprofiler ABI, and applications that it traces.
# Tests labelled `standin` need no ROCm and no GPU: workloads/standin/ plays the runtime and the SDK.
name: rocprof
sanitizer: lsan
suppressions: [../suppressions/rocprofiler/v2]

builds:
  - name: standin
    library: true
    sources: [workloads/standin/standin.c]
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

defaults:
  timeout: 60s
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
    env: {ROCP_TOOL_LIBRARIES: "${build.trace-tool}"}
    expect_output: wrote 5 records

  - name: multistream-traced
    labels: [standin]
    command: ["${build.multistream}", 4]
    env: {ROCP_TOOL_LIBRARIES: "${build.trace-tool}"}
    expect_output: wrote 32 records

  - name: transpose-region
    labels: [standin, detach]
    command: ["${build.transpose}", 4, "${build.trace-tool}"]
    expect_output: wrote 6 records

  # The pipes throw away each program's exit status. Its reports still count.
  - name: wrapper-script
    labels: [standin]
    command: |
      ${build.transpose} 2 2>&1 | tail -n 1
      ${build.multistream} 2 2>&1 | tail -n 1
      echo "$(wc -l < "$TRACE_OUTPUT") rows"
    env: {ROCP_TOOL_LIBRARIES: "${build.trace-tool}"}
    expect_output: ^19 rows$
