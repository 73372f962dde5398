# A template file may have any name, and pre-commit passes no deleted files, so both hooks always run.
- id: flowops-lint
  name: flowops lint
  description: Find mistakes in flows, their tests and the settings.
  entry: flowops lint
  language: python
  language_version: python3.15
  pass_filenames: false
  always_run: true
- id: flowops-compile
  name: flowops compile
  description: Fail if flowops.lock is stale.
  entry: flowops compile --check
  language: python
  language_version: python3.15
  pass_filenames: false
  always_run: true
