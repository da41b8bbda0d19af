PREFIX ?= /usr/local

# The tag and the linker flag let the command inherit every ignored signal.
TAGS    := runtimesignals
LDFLAGS := -s -w -checklinkname=0
BUILD   := CGO_ENABLED=0 go build -trimpath -tags '$(TAGS)' -ldflags '$(LDFLAGS)'

.PHONY: build test lint generate

build:
	$(BUILD) -o bin/gosandbox ./cmd/gosandbox

test:
	go test ./...

lint:
	golangci-lint run

# Needs a C compiler and libseccomp's headers.
generate:
	go generate ./...
