# For the repository of a bench plugin: copy this to .github/workflows/bench.yml and set the values under env.
# It tests the plugin, puts its boards in the job summary, and fails if it got worse than the run in baseline/.
name: Bench

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    # Named, it runs with pipefail.
    shell: bash

env:
  # Where pip gets bench from, as git+https://ADDRESS@COMMIT. Here it is a variable of the repository.
  BENCH_SOURCE: ${{ vars.BENCH_SOURCE }}
  SUITE: interp-robustness
  SIZE: smoke
  BENCH_CACHE: .bench-cache

jobs:
  bench:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # A plugin for image quality needs trustbench[iqa].
      - run: pip install "trustbench @ ${BENCH_SOURCE:?set it to the git address of bench}" pytest .
      - run: pytest
      - uses: actions/cache@v5
        with:
          path: .bench-cache
          key: bench-${{ env.SUITE }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: bench-${{ env.SUITE }}-
      - run: bench run --suite "$SUITE" --size "$SIZE" --strict --out board
      - run: bench cache prune
      - run: bench report board --strict --summary "$GITHUB_STEP_SUMMARY"
      # board/site/index.html is the site. Commit the other files as baseline/ to compare later runs with them.
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: board
          path: board
          overwrite: true
      - if: hashFiles('baseline/run.json') != ''
        run: bench diff baseline board | tee --append "$GITHUB_STEP_SUMMARY"
