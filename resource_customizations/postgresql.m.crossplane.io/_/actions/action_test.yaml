now: "2030-01-10T12:00:00Z"
strict: true
discoveryTests:
  - inputPath: testdata/plain.yaml
    result:
      - {name: pause, displayName: Pause, iconClass: fa fa-fw fa-pause, disabled: false}
      - {name: resume, displayName: Resume, iconClass: fa fa-fw fa-play, disabled: true}
      - {name: reconcile, displayName: Reconcile now, iconClass: fa fa-fw fa-sync, disabled: false}
      - {name: set-policy, displayName: Set the reconcile policy, iconClass: fa fa-fw fa-shield-alt, params: [{name: policy}]}
  - inputPath: testdata/paused.yaml
    result:
      - {name: pause, displayName: Pause, iconClass: fa fa-fw fa-pause, disabled: true}
      - {name: resume, displayName: Resume, iconClass: fa fa-fw fa-play, disabled: false}
      - {name: reconcile, displayName: Reconcile now, iconClass: fa fa-fw fa-sync, disabled: true}
      - {name: set-policy, displayName: Set the reconcile policy, iconClass: fa fa-fw fa-shield-alt, params: [{name: policy}]}
  - inputPath: testdata/config.yaml
    result: []
  - inputPath: testdata/credential.yaml
    result:
      - {name: pause, displayName: Pause, iconClass: fa fa-fw fa-pause, disabled: false}
      - {name: resume, displayName: Resume, iconClass: fa fa-fw fa-play, disabled: true}
      - {name: reconcile, displayName: Reconcile now, iconClass: fa fa-fw fa-sync, disabled: false}
      - {name: set-policy, displayName: Set the reconcile policy, iconClass: fa fa-fw fa-shield-alt, params: [{name: policy}]}
      - {name: rotate, displayName: Rotate the password, iconClass: fa fa-fw fa-key, params: [{name: force}]}
  - inputPath: testdata/slot.yaml
    result:
      - {name: pause, displayName: Pause, iconClass: fa fa-fw fa-pause, disabled: false}
      - {name: resume, displayName: Resume, iconClass: fa fa-fw fa-play, disabled: true}
      - {name: reconcile, displayName: Reconcile now, iconClass: fa fa-fw fa-sync, disabled: false}
      - {name: set-policy, displayName: Set the reconcile policy, iconClass: fa fa-fw fa-shield-alt, params: [{name: policy}]}
      - {name: recreate-slot, displayName: Recreate the lost slot, iconClass: fa fa-fw fa-redo, disabled: false}
actionTests:
  - {action: recreate-slot, inputPath: testdata/slot.yaml, expectedOutputPath: testdata/agreed.yaml}
  - {action: recreate-slot, inputPath: testdata/plain.yaml, expectedErrorMessage: only a slot can be recreated}
  - {action: pause, inputPath: testdata/plain.yaml, expectedOutputPath: testdata/paused.yaml}
  - {action: resume, inputPath: testdata/paused.yaml, expectedOutputPath: testdata/cleared.yaml}
  - {action: resume, inputPath: testdata/plain.yaml, expectedOutputPath: testdata/plain.yaml}
  - {action: reconcile, inputPath: testdata/plain.yaml, expectedOutputPath: testdata/requested.yaml}
  - {action: set-policy, parameters: {policy: skip}, inputPath: testdata/plain.yaml, expectedOutputPath: testdata/skipped.yaml}
  - {action: set-policy, parameters: {policy: inherit}, inputPath: testdata/skipped.yaml, expectedOutputPath: testdata/cleared.yaml}
  - action: set-policy
    parameters: {policy: Skip}
    inputPath: testdata/plain.yaml
    expectedErrorMessage: policy must be keep-data, manage, skip, detach-on-delete or inherit
  - {action: rotate, inputPath: testdata/credential.yaml, expectedOutputPath: testdata/rotated.yaml}
  - {action: rotate, parameters: {force: "true"}, inputPath: testdata/credential.yaml, expectedOutputPath: testdata/forced.yaml}
  - {action: rotate, parameters: {force: "yes"}, inputPath: testdata/credential.yaml, expectedErrorMessage: force must be true or false}
  - {action: rotate, inputPath: testdata/plain.yaml, expectedErrorMessage: only a Credential can be rotated}
