version: "2"
# The Makefile's lint target gives the build tags.
linters:
  default: standard
  enable: [misspell, unconvert, unparam, wastedassign]
  settings:
    misspell:
      locale: ""
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
