name: flowops
description: Lints flows, checks the lock, runs flow tests, and reviews what a pull request changes for agents.
branding: {icon: git-pull-request, color: blue}

inputs:
  directory:
    description: The directory that holds the flowops project.
    default: "."
  strict:
    description: With "true", lint fails on warnings too.
    default: "false"
  against:
    description: The git ref to compare with. By default, a pull request's base; on other events there is no diff.
    default: ""
  fail-on:
    description: The level of change that fails the diff, which is breaking, review or never. Removing auth is breaking.
    default: breaking
  junit:
    description: A file to write the results of the flow tests to, as JUnit XML.
    default: ""
  python-version:
    description: The Python that runs flowops, 3.15 or later. The job's own Python is left as it is.
    default: "3.15"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    # -I keeps the checkout off the import path: it may be a stranger's pull request.
    - id: install
      name: Install flowops
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/flowops"
        "$RUNNER_TEMP/flowops/bin/python" -I -m pip install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        echo "flowops=$RUNNER_TEMP/flowops/bin/flowops" >> "$GITHUB_OUTPUT"

    - id: lint
      name: Lint
      shell: bash
      env:
        FLOWOPS: ${{ steps.install.outputs.flowops }}
        DIRECTORY: ${{ inputs.directory }}
        STRICT: ${{ inputs.strict }}
      run: |
        options=(--format github)
        case "$STRICT" in
          true) options+=(--strict) ;;
          false) ;;
          *) echo '::error::The input strict must be "true" or "false".'; exit 2 ;;
        esac
        "$FLOWOPS" -C "$DIRECTORY" lint "${options[@]}"

    # The other checks run even after a failure, so that one push shows all that is wrong.
    - id: lock
      name: Check the lock
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      shell: bash
      env:
        FLOWOPS: ${{ steps.install.outputs.flowops }}
        DIRECTORY: ${{ inputs.directory }}
      run: |
        "$FLOWOPS" -C "$DIRECTORY" compile --check

    - id: test
      name: Test
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      shell: bash
      env:
        FLOWOPS: ${{ steps.install.outputs.flowops }}
        DIRECTORY: ${{ inputs.directory }}
        JUNIT: ${{ inputs.junit }}
      run: |
        "$FLOWOPS" -C "$DIRECTORY" test --format github ${JUNIT:+"--junit=$JUNIT"}

    - id: diff
      name: Review the changes
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      shell: bash
      env:
        FLOWOPS: ${{ steps.install.outputs.flowops }}
        DIRECTORY: ${{ inputs.directory }}
        AGAINST: ${{ inputs.against }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: |
        against="${AGAINST:-${GITHUB_BASE_REF:+origin/$GITHUB_BASE_REF}}"
        if [ -z "$against" ]; then
          echo "This is not a pull request and the input against is not set, so there is nothing to compare."
          exit 0
        fi
        status=0
        report=$("$FLOWOPS" -C "$DIRECTORY" diff "--against=$against" "--fail-on=$FAIL_ON" --format markdown) || status=$?
        if [ -z "$report" ]; then
          echo "::error::flowops diff could not compare the changes. This step's log says why."
        else
          printf '%s\n' "$report" >> "$GITHUB_STEP_SUMMARY"
          [ "$status" -eq 0 ] || echo "::error::flowops diff failed. The job summary lists the changes."
        fi
        exit "$status"
