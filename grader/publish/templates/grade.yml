# Runs the public checks on each push. The report is on the run's summary page.
name: Grade

on:
  push:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: grade-${{ github.ref }}
  cancel-in-progress: true

jobs:
  grade:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - name: Install the grader
        run: python -I -m pip install --quiet .
      - name: Grade
        env:
          # Set the repository variable ATTNLAB_LANG to fa or ar for a report in that language.
          ATTNLAB_LANG: ${{ vars.ATTNLAB_LANG || 'en' }}
        run: attnlab grade --markdown "$GITHUB_STEP_SUMMARY"
