# Runs every suite that has a board in leaderboards/, holds the results against that board, and publishes the site.
# Once: choose "GitHub Actions" under Settings → Pages → Source.
name: Leaderboards

on:
  push:
    branches: [main]
  schedule:
    # More often than every seven days, after which GitHub drops a cache that was not used.
    - cron: "17 3 * * 1,4"
  workflow_dispatch:

permissions: {}

concurrency:
  group: leaderboards

defaults:
  run:
    # Named, it runs with pipefail.
    shell: bash

env:
  # Its data has no public address, so its committed board is published, under the date of that run.
  NOT_RERUN: ehr-synthesis

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: read
    outputs:
      suites: ${{ steps.list.outputs.suites }}
      # In full, since shards that differ in it are not merged.
      python: ${{ steps.python.outputs.python-version }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        id: python
        with:
          python-version: "3.11"
      - id: list
        run: |
          suites=$(jq --slurp --compact-output 'map(.suite.name) - [env.NOT_RERUN]' leaderboards/*/run.json)
          echo "suites=$suites" >> "$GITHUB_OUTPUT"

  run:
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        suite: ${{ fromJSON(needs.plan.outputs.suites) }}
        shard: [1, 2]
    env:
      SUITE: ${{ matrix.suite }}
      SHARD: ${{ matrix.shard }}
      BENCH_CACHE: .bench-cache
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ needs.plan.outputs.python }}
      - run: make install
      # Any earlier cache will do: a task is reused only if its code, data and libraries are the same.
      - uses: actions/cache/restore@v5
        id: cache
        with:
          path: .bench-cache
          key: bench-${{ matrix.suite }}-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: bench-${{ matrix.suite }}-${{ matrix.shard }}-
      - run: .venv/bin/bench run --suite "$SUITE" --shard "$SHARD/2" --strict --out shard
      - run: .venv/bin/bench cache prune
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() && steps.cache.outcome == 'success' }}
        with:
          path: .bench-cache
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.suite }}-${{ matrix.shard }}
          path: shard
          if-no-files-found: error
          overwrite: true

  report:
    needs: run
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make .venv/base
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      - name: Merge the shards and build the site
        run: >-
          .venv/bin/bench report shards "leaderboards/$NOT_RERUN" --strict
          --out boards --site site --summary "$GITHUB_STEP_SUMMARY"
      # To accept a regression, commit these boards to leaderboards/.
      - uses: actions/upload-artifact@v7
        with:
          name: boards
          path: boards
          overwrite: true
      - name: Compare with the committed boards
        run: .venv/bin/bench diff leaderboards boards | tee --append "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-pages-artifact@v4
        with:
          path: site

  publish:
    needs: report
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/deploy-pages@v5
        id: deploy
