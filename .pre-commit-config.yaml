# These use the environment that `make test` creates.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff, entry: .venv/bin/ruff check, language: system, types: [python]}
      - {id: ruff-format, name: ruff format, entry: .venv/bin/ruff format, language: system, types: [python]}
      - id: flowops-lint
        name: flowops lint
        entry: .venv/bin/flowops lint --strict
        language: system
        pass_filenames: false
        always_run: true
      - id: flowops-compile
        name: flowops compile
        entry: .venv/bin/flowops compile --check
        language: system
        pass_filenames: false
        always_run: true
