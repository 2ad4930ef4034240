name: Event contracts
description: Fails if the committed schemas are stale, or if a change breaks an event's readers.
inputs:
  working-directory:
    description: The folder of the Cargo workspace.
    default: .
  against:
    description: The git ref of the baseline. By default it is the base of the pull request or of the push.
    default: ''
runs:
  using: composite
  steps:
    - id: tool
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/gate.sh" key >> "$GITHUB_OUTPUT"
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/cargo-outbox
        key: cargo-outbox-${{ runner.os }}-${{ runner.arch }}-${{ steps.tool.outputs.key }}
    - uses: Swatinem/rust-cache@v2
      with:
        workspaces: ${{ inputs.working-directory }}
        cache-on-failure: true
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        AGAINST: ${{ inputs.against }}
      run: bash "$GITHUB_ACTION_PATH/gate.sh" check
