name: flowops
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # diff needs the merge base
          persist-credentials: false
      - name: Fetch flowops
        env:
          FLOWOPS_GIT_URL: @URL@
          FLOWOPS_REF: @REF@
        run: |
          git clone --quiet -- "${FLOWOPS_GIT_URL:?set it to the git URL of flowops}" .flowops/action
          git -C .flowops/action checkout --quiet "$FLOWOPS_REF"
      # lint with annotations, compile --check, test, and diff into the job summary
      - uses: ./.flowops/action
        with:
          directory: @DIRECTORY@
