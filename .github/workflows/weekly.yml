name: weekly

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  slow:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: mutants
            command: make mutants
          - name: other seeds
            command: make reseed
          - name: each cell twice, and the suggested values
            command: make --keep-going rerun vary
          - name: headline figures, from the models
            command: |
              make data PARTS="spectra budgets lengths carry cosines blocks lags surrogates reads"
              make reseed SEEDS=1 NOTEBOOKS="$(echo book/1[6-9]-*.md book/20-*.md)"
          - name: newest transformers
            command: |
              make .venv/.models
              .venv/bin/python -m pip install --upgrade transformers
              make test-models
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: ${{ matrix.command }}
