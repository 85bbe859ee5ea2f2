name: sweep
on: {schedule: [{cron: "17 3 * * *"}], workflow_dispatch: {}}
concurrency: reprieve-sweep
jobs:
  sweep:
    runs-on: ubuntu-latest
    permissions: {contents: write, issues: read}
    strategy: {fail-fast: false, matrix: {python: @PYTHONS@}}
    steps:
      - {uses: actions/checkout@v4, with: {fetch-depth: 0}}
      - {uses: actions/setup-python@v5, with: {python-version: "${{ matrix.python }}"}}
      - run: @INSTALL@
      - {uses: "@ACTION@", with: {job: sweep}}
  propose:
    needs: sweep
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions: {contents: write, pull-requests: write, issues: write}
    steps:
      - {uses: actions/checkout@v4, with: {fetch-depth: 0}}
      - {uses: "@ACTION@", with: {job: propose}}
