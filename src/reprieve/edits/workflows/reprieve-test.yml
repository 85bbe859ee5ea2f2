name: test
on: {pull_request: {}, push: {branches: [@MAIN@]}}
permissions: {contents: read}
jobs:
  test:
    runs-on: ubuntu-latest
    strategy: {fail-fast: false, matrix: {python: @PYTHONS@}}
    steps:
      - uses: actions/checkout@v4
      - {uses: actions/setup-python@v5, with: {python-version: "${{ matrix.python }}"}}
      - run: @INSTALL@
      - {uses: "@ACTION@", with: {job: test}}
  report:
    needs: test
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions: {contents: write, pull-requests: write}
    steps:
      - {uses: actions/checkout@v4, with: {fetch-depth: 0}}
      - {uses: "@ACTION@", with: {job: report}}
