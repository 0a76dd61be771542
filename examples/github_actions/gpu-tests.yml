# Runs a project's GPU tests on a plain runner. Copy it to .github/workflows/, set the repository variable
# MORGANA_SOURCE to where pip finds morgana (git+URL@TAG, or the URL of a wheel), and change the steps
# Build and Test to suit your own tests.
name: GPU tests

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {profile: mi350x, target: gfx950}
          - {profile: mi300x, target: gfx942}
    env:
      PROFILE: ${{ matrix.profile }}
      TARGET: ${{ matrix.target }}

    steps:
      - uses: actions/checkout@v4

      - name: Install morgana
        env:
          MORGANA_SOURCE: ${{ vars.MORGANA_SOURCE }}
        run: |
          sudo apt-get update
          sudo apt-get install -y libjansson-dev libzstd-dev bubblewrap mmdebstrap debian-archive-keyring
          pipx install "${MORGANA_SOURCE:?set this variable in the settings of the repository}"

      # Leave this step out, and --sdk below, if the tests bring their own ROCm, as PyTorch's wheels do.
      - name: Install ROCm
        run: |
          # Ubuntu forbids the user namespace in which the SDK runs.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          morgana sdk install

      - name: Build
        run: morgana sdk exec -- hipcc --offload-arch="$TARGET" tests/gpu_test.hip -lrccl -o gpu_test

      - name: Test
        run: |
          morgana run --sdk --profile "$PROFILE" --nproc-per-node 2 --timeout 1800 \
            --record records --run-id "$PROFILE" -- ./gpu_test

      - name: Show the outcome
        if: ${{ !cancelled() && hashFiles('records/*/summary.md') != '' }}
        run: cat records/*/summary.md >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the record
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: record-${{ matrix.profile }}
          path: records
          if-no-files-found: ignore
