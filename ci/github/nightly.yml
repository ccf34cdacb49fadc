# A nightly sanitizer run on self-hosted AMD runners. Copy it to .github/workflows/.
# Every runner needs Python with pip, or else harness on its PATH. Those labelled amdgpu also need ROCm and a compiler.
name: Nightly sanitizers

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly-sanitizers-${{ github.ref }}

env:
  # The path or URL of harness's wheel. Without it, the jobs use the harness that the runner has.
  HARNESS_WHEEL: ${{ vars.HARNESS_WHEEL }}
  SUITE: suites/rocprof.yaml
  # Optional: SANITIZER.json in this folder is an earlier report.json, whose findings do not fail.
  BASELINES: baselines

jobs:
  shard:
    name: ${{ matrix.sanitizer }}, shard ${{ matrix.shard }}
    runs-on: [self-hosted, linux, amdgpu]
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        # The merge job has the same list.
        sanitizer: [asan, lsan, ubsan, tsan]
        shard: [1/4, 2/4, 3/4, 4/4]
    env:
      SANITIZER: ${{ matrix.sanitizer }}
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install harness
        if: env.HARNESS_WHEEL != ''
        run: |
          python3 -m pip install --no-index --target "$RUNNER_TEMP/harness" "$HARNESS_WHEEL"
          echo "$RUNNER_TEMP/harness/bin" >> "$GITHUB_PATH"
      - name: Check the machine
        run: harness doctor
      - name: Run the shard
        run: |
          flags=(--sanitizer "$SANITIZER" --shard "$SHARD" --require-gpu --retries 1)
          if [ -f "$BASELINES/$SANITIZER.json" ]; then
            flags+=(--baseline "$BASELINES/$SANITIZER.json")
          fi
          harness run "${flags[@]}" --out "shards/${SHARD%/*}" "$SUITE"
      - name: Upload the shard
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.sanitizer }}-${{ strategy.job-index }}
          path: shards
          overwrite: true
          retention-days: 7

  merge:
    name: ${{ matrix.sanitizer }}, merged
    needs: shard
    # A shard with a finding exits 1, and a shard that never ran must be reported as missing.
    if: always()
    runs-on: [self-hosted, linux]
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        sanitizer: [asan, lsan, ubsan, tsan]
    steps:
      # This also clears the last night's shards out of the workspace.
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install harness
        if: env.HARNESS_WHEEL != ''
        run: |
          python3 -m pip install --no-index --target "$RUNNER_TEMP/harness" "$HARNESS_WHEEL"
          echo "$RUNNER_TEMP/harness/bin" >> "$GITHUB_PATH"
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-${{ matrix.sanitizer }}-*
          path: shards
          merge-multiple: true
      - name: Merge the shards
        run: |
          # A shard that was killed has no report.json: merge names it as missing.
          shopt -s nullglob
          reports=(shards/*/report.json)
          if [ "${#reports[@]}" = 0 ]; then
            echo "::error::No shard left a report."
            exit 3
          fi
          harness merge --out harness-out "${reports[@]%/report.json}"
      - name: Upload the report
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report-${{ matrix.sanitizer }}
          path: harness-out
          overwrite: true
