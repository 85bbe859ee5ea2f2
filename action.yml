name: Reprieve
description: Waive failing pytest tests by leg, and get them back once they are proven healthy. It needs no server.
inputs:
  job:
    description: >-
      `test` runs pytest on one leg, and `report` gathers all legs. Each night, `sweep` probes the waivers of one leg,
      and `propose` opens one pull request from all of them.
    required: true
  args:
    description: More arguments, as for a shell. They go to pytest, `reprieve triage` or `reprieve sweep`.
    default: ""
  verify:
    description: With `true`, the job `test` also tries the tests that a pull request adds or edits, to catch new flakes.
    default: "false"
  verify-args:
    description: More arguments for that `reprieve verify --base`, as for a shell.
    default: ""
  python:
    description: The interpreter that runs the tests.
    default: python
  token:
    description: For the comment, the pull request and the bugs.
    default: ${{ github.token }}
  leg:
    description: Any text that tells this leg from the others of its job.
    default: ${{ toJSON(matrix) }}
  legs:
    description: How many legs the job has, so that `report` notices a missing one.
    default: ${{ strategy.job-total }}
runs:
  using: composite
  steps:
    # The command gets a Python of its own, so that the tests' environment gains only the plugin.
    - id: own
      uses: actions/setup-python@v5
      with: {python-version: "3.13", update-environment: false}

    - if: inputs.job == 'test' || inputs.job == 'sweep'
      name: Install the plugin
      shell: bash
      env: {OWN: "${{ steps.own.outputs.python-path }}", TESTS: "${{ inputs.python }}"}
      run: |
        "$TESTS" -c 'import pytest_reprieve' 2>/dev/null || "$OWN" -m pip --quiet --disable-pip-version-check \
          --python "$("$TESTS" -c 'import sys; print(end=sys.executable)')" \
          install "$GITHUB_ACTION_PATH/packaging/pytest-reprieve"

    - id: command
      if: inputs.job != 'test' || (inputs.verify == 'true' && github.base_ref)
      name: Install the command
      shell: bash
      env: {OWN: "${{ steps.own.outputs.python-path }}", JOB: "${{ inputs.job }}"}
      run: |
        case $JOB in test | report | sweep | propose) ;; *)
          echo "::error::job must be test, report, sweep or propose"
          exit 2
        esac
        if ! path=$(command -v reprieve); then
          "$OWN" -m venv --without-pip "$RUNNER_TEMP/reprieve"
          "$OWN" -m pip --quiet --disable-pip-version-check --python "$RUNNER_TEMP/reprieve" \
            install --no-compile "$GITHUB_ACTION_PATH"
          path=$RUNNER_TEMP/reprieve/bin/reprieve
          [ "$RUNNER_OS" != Windows ] || path=$RUNNER_TEMP/reprieve/Scripts/reprieve
        fi
        echo "path=$path" >>"$GITHUB_OUTPUT"

    - id: tests
      if: inputs.job == 'test'
      name: Run the tests
      shell: bash
      env:
        TESTS: ${{ inputs.python }}
        ARGS: ${{ inputs.args }}
        LEG: ${{ inputs.leg }}
        LEGS: ${{ inputs.legs }}
      run: |
        name=$GITHUB_JOB.${LEGS:-1}.$(cksum <<<"$LEG" | cut -d ' ' -f 1)
        echo "name=$name" >>"$GITHUB_OUTPUT"
        eval "set -- $ARGS"
        journal=$RUNNER_TEMP/reports/$name.jsonl status=0
        "$TESTS" -m pytest --reprieve-journal="$journal" "$@" || status=$?
        # The interpreter can still crash after pytest has written its last word.
        if [[ $(tail -n 1 "$journal") =~ \"exit_status\":\ ([0-9]+) ]] && ((status > BASH_REMATCH[1])); then
          echo "{\"event\": \"finish\", \"exit_status\": $status, \"failed_outside\": true}" >>"$journal"
        fi
        exit "$status"

    - if: ${{ !cancelled() && steps.tests.outputs.name }}
      uses: actions/upload-artifact@v4
      with:
        name: reprieve-${{ steps.tests.outputs.name }}
        path: ${{ runner.temp }}/reports/${{ steps.tests.outputs.name }}.jsonl
        overwrite: true
        retention-days: 7

    - id: verify
      if: ${{ !cancelled() && steps.tests.outputs.name && steps.command.outputs.path }}
      name: Try the new and edited tests
      shell: bash
      env:
        REPRIEVE: ${{ steps.command.outputs.path }}
        TESTS: ${{ inputs.python }}
        ARGS: ${{ inputs.verify-args }}
        NAME: ${{ steps.tests.outputs.name }}
      run: |
        # Left empty, the file tells the report that this leg gave no answer.
        mkdir -p "$RUNNER_TEMP/reports"
        found=$RUNNER_TEMP/reports/$NAME.json status=0
        : >"$found"
        echo "path=$found" >>"$GITHUB_OUTPUT"
        base=origin/$GITHUB_BASE_REF depth=
        if ! git merge-base "$base" HEAD &>/dev/null; then
          [ "$(git rev-parse --is-shallow-repository)" = false ] || depth=--unshallow
          git fetch --quiet --no-tags $depth origin \
            "+refs/heads/$GITHUB_BASE_REF:refs/remotes/$base" "$(git rev-parse HEAD)"
        fi
        eval "set -- $ARGS"
        "$REPRIEVE" verify --base "$base" --python "$TESTS" --json "$@" | tee "$found" || status=$?
        # Exit code 3 is for a test that is slow, skipped or waived, which must not block the change.
        exit $((status == 3 ? 0 : status))

    - if: ${{ !cancelled() && steps.verify.outputs.path }}
      uses: actions/upload-artifact@v4
      with:
        name: reprieve-verify-${{ steps.tests.outputs.name }}
        path: ${{ steps.verify.outputs.path }}
        overwrite: true
        retention-days: 7

    - if: inputs.job == 'report'
      uses: actions/download-artifact@v4
      with: {pattern: "reprieve-*", merge-multiple: true, path: "${{ runner.temp }}/reports"}

    - if: inputs.job == 'report'
      name: Report on all legs
      shell: bash
      env:
        REPRIEVE: ${{ steps.command.outputs.path }}
        ARGS: ${{ inputs.args }}
        PULL: ${{ github.event.pull_request.number }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        # A leg that left no report is named all the same, or the run would look green without it.
        reports=("$RUNNER_TEMP"/reports/*.jsonl)
        for file in "${reports[@]}"; do
          [[ ${file##*/} =~ ^([^.]+)\.([1-9][0-9]{0,2})\. ]] || continue
          job=${BASH_REMATCH[1]} legs=${BASH_REMATCH[2]}
          found=("$RUNNER_TEMP/reports/$job.$legs".*.jsonl)
          if [ "$file" = "${found[0]}" ] && ((${#found[@]} < legs)); then
            reports+=("$((legs - ${#found[@]})) of the $legs reports of the job $job")
          fi
        done
        eval "set -- $ARGS"
        [ -z "$PULL" ] || set -- --base "origin/$GITHUB_BASE_REF" --comment "$PULL" "$@"
        for file in "$RUNNER_TEMP"/reports/*.json; do
          if [ -n "$PULL" ] && [ -f "$file" ]; then set -- "$@" --verified "$file"; fi
        done
        trouble=0
        "$REPRIEVE" ingest "${reports[@]}" || trouble=$?
        "$REPRIEVE" sync || trouble=$?
        # Exit code 1 with a summary means that tests have failed, which their own jobs say.
        "$REPRIEVE" triage "${reports[@]}" --format markdown "$@" | tee -a "$GITHUB_STEP_SUMMARY" || [ $? = 1 ]
        [ -s "$GITHUB_STEP_SUMMARY" ]
        exit "$trouble"

    - if: inputs.job == 'sweep' || inputs.job == 'propose'
      name: Sweep
      shell: bash
      env:
        REPRIEVE: ${{ steps.command.outputs.path }}
        ARGS: ${{ inputs.args }}
        JOB: ${{ inputs.job }}
        TESTS: ${{ inputs.python }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        eval "set -- $ARGS"
        if [ "$JOB" = sweep ]; then set -- --python "$TESTS" "$@"; else set -- --combine --open-pr "$@"; fi
        "$REPRIEVE" sync
        "$REPRIEVE" sweep --format markdown "$@" | tee -a "$GITHUB_STEP_SUMMARY"

    # Even after a failure or a cancellation: a trial that failed must not be forgotten.
    - if: ${{ always() && steps.command.outputs.path && (inputs.job == 'sweep' || inputs.job == 'propose') }}
      name: Share the evidence
      shell: bash
      env: {REPRIEVE: "${{ steps.command.outputs.path }}"}
      run: '"$REPRIEVE" sync'
