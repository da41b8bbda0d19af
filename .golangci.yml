version: "2"
run:
  build-tags: [libseccomp, vm, soak, runtimesignals]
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
