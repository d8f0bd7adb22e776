# Copy to .github/workflows/. It tests a pull request's scaffold against the one on its base branch.
name: Scaffold gate

on:
  pull_request:
    paths: ["scaffolds/**"]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/jumar
          key: jumar-${{ hashFiles('jumar.toml') }}
      - name: Compare
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: make gate BASE=base/scaffolds/starter NEW=scaffolds/starter GOAL=no-worse
      - name: Show the verdict
        if: ${{ !cancelled() && hashFiles('artifacts/gate.md') != '' }}
        run: cat artifacts/gate.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: artifacts/
