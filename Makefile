VERSION := 0.1.0
PREFIX  ?= /usr/local
BIN     := bin

PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
FUZZTIME  := 10s
NFPM      := go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0

# The tag and -checklinkname let the command inherit every ignored signal. The
# runtime takes one heap sample at its start unless told not to, which //go:debug cannot do.
TAGS    := runtimesignals
RUNTIME  = $(shell go list -f '{{.DefaultGODEBUG}}' ./cmd/gosandbox),memprofilerate=0
LDFLAGS  = -s -w -checklinkname=0 -X main.version=$(VERSION) -X runtime.godebugDefault=$(RUNTIME)
BUILD    = CGO_ENABLED=0 go build -trimpath -buildvcs=false -tags '$(TAGS)' -ldflags '$(LDFLAGS)'
SOURCES := Makefile go.mod go.sum $(shell find cmd internal profiles -type f)

# The tags of the tests that `make test` leaves out.
SUITES := dist,guest,soak,toolchains,vm

.PHONY: build test test-vm test-toolchains test-dist soak fuzz lint check generate bench \
	install install-data uninstall dist clean

# A copy lies in the page cache in large pages, and starts about 0.3 ms sooner
# than the linker's own output. The file is a target too, so that
# `make && sudo make install` does not build as root.
build $(BIN)/gosandbox: $(SOURCES)
	$(BUILD) -o $(BIN)/gosandbox.linked ./cmd/gosandbox
	install -m 755 $(BIN)/gosandbox.linked $(BIN)/gosandbox
	rm $(BIN)/gosandbox.linked

# Compiled as the binary is, so that the two share the build cache.
TEST := CGO_ENABLED=0 go test -trimpath -count=1

test:
	$(TEST) ./...

# Other kernels and arm64, in QEMU.
test-vm:
	test/vm/fetch-kernels
	$(TEST) -timeout 30m -tags vm $(call tagged,vm)

# The built-in profiles against real toolchains.
test-toolchains:
	$(TEST) -timeout 20m -tags toolchains $(call tagged,toolchains)

# The packages and the ways to install, from a clone of HEAD.
test-dist:
	$(TEST) -timeout 20m -tags dist ./test/dist

soak: fuzz
	$(TEST) -v -timeout 30m -p 1 -tags soak $(call tagged,soak)

fuzz:
	grep -r --include='*_test.go' '^func Fuzz' . | sed 's|/[^/]*:func \([A-Za-z0-9_]*\).*| \1|' | \
	while read -r package name; do \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x "$$package" || exit; \
	done

# tagged lists the packages that have tests behind a build tag.
tagged = $(sort $(dir $(shell grep -rlE --include='*_test.go' '^//go:build .*\b$(1)\b' .)))

# Each variant is a program of its own. The first needs libseccomp's headers.
lint:
	golangci-lint run --build-tags $(SUITES),$(TAGS),libseccomp
	golangci-lint run --build-tags seatbelt,abicap ./cmd/... ./internal/...
	GOOS=darwin GOARCH=arm64 golangci-lint run --build-tags $(TAGS)

# Type-checks all code and tests for every platform.
check:
	for platform in $(PLATFORMS); do \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go vet -trimpath -tags $(SUITES),$(TAGS) ./... || exit; \
	done

# The seccomp programs and the manual's options. Needs a C compiler and libseccomp's headers.
generate:
	go generate ./...

bench: build
	go run ./test/bench -binary $(BIN)/gosandbox $(if $(ONLY),-only '$(value ONLY)')

ROOT = $(DESTDIR)$(PREFIX)
MAN1 = $(ROOT)/share/man/man1
MAN5 = $(ROOT)/share/man/man5
BASH = $(ROOT)/share/bash-completion/completions
ZSH  = $(ROOT)/share/zsh/site-functions
FISH = $(ROOT)/share/fish/vendor_completions.d

install: install-data
	umask 022 && mkdir -p "$(ROOT)/bin"
	install -m 755 $(BIN)/gosandbox "$(ROOT)/bin/gosandbox"

install-data: $(BIN)/gosandbox
	umask 022 && mkdir -p "$(MAN1)" "$(MAN5)" "$(BASH)" "$(ZSH)" "$(FISH)"
	install -m 644 man/gosandbox.1 "$(MAN1)"
	install -m 644 man/gosandbox-profile.5 "$(MAN5)"
	umask 022 && $(BIN)/gosandbox completion bash >"$(BASH)/gosandbox"
	umask 022 && $(BIN)/gosandbox completion zsh >"$(ZSH)/_gosandbox"
	umask 022 && $(BIN)/gosandbox completion fish >"$(FISH)/gosandbox.fish"

uninstall:
	rm -f "$(ROOT)/bin/gosandbox" "$(MAN1)/gosandbox.1" "$(MAN5)/gosandbox-profile.5" \
		"$(BASH)/gosandbox" "$(ZSH)/_gosandbox" "$(FISH)/gosandbox.fish"

# Archives, packages and checksums: the same bytes from the same commit and Go version.
dist: build
	rm -rf dist
	for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; tree=dist/gosandbox-$(VERSION)-$$os-$$arch; \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o $$tree/bin/gosandbox ./cmd/gosandbox && \
		$(MAKE) -s install-data DESTDIR=$$tree PREFIX= && \
		NFPM='$(NFPM)' packaging/pack $$tree $(VERSION) $$os $$arch || exit; \
	done
	cd dist && LC_ALL=C sh -c 'sha256sum gosandbox*' >SHA256SUMS

clean:
	rm -rf bin dist
