repos:
  - repo: local
    hooks:
      - id: flowops-lint
        name: flowops lint
        entry: @LINT@
        language: system
        pass_filenames: false
        always_run: true
      - id: flowops-compile
        name: flowops compile
        entry: @COMPILE@
        language: system
        pass_filenames: false
        always_run: true
