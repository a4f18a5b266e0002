version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - durationcheck
    - misspell
    - nolintlint
    - unconvert
    - unparam
    - wastedassign
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  timeout: 30m
