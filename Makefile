MODULE    := $(shell go list -m)
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unreleased)
BUILD     := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X $(MODULE)/internal/cli.Version=$(VERSION)'
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64 windows_arm64
PACKAGES  ?= ./...
FUZZTIME  ?= 30s
BENCH     ?= .

# Other PostgreSQL versions come from conda-forge; CONDA may also be mamba or conda. Tools stay
# outside the home directory, which the account that runs root's test servers cannot enter.
CONDA        ?= micromamba
TOOLS        ?= /var/tmp/starload-tools-$(shell id -u)
LINT_VERSION := 2.16.0
LINTER       ?= $(TOOLS)/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
SUDO         := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: build test lint bench bench-report fuzz soak dist test-pg14 test-pg18 test-pgbouncer test-citus

build:
	$(BUILD) -o bin/ ./cmd/...

test:
	go test $(PACKAGES)

lint: $(LINTER)
	$(LINTER) run $(PACKAGES)

# BENCH picks benchmarks by name. BENCHFLAGS takes -scale, -rounds and -huge; see go doc ./bench.
bench:
	mkdir -p bin
	go test ./bench -run '^$$' -bench '$(BENCH)' -timeout 0 $(BENCHFLAGS) | tee bin/bench.txt
	grep -q '^ok' bin/bench.txt

bench-report: bench
	go run ./bench/report -chart docs/performance.svg bin/bench.txt

fuzz:
	set -e; for package in $$(go list $(PACKAGES)); do \
		for target in $$(go test $$package -list '^Fuzz' | grep '^Fuzz'); do \
			go test $$package -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME); \
		done; \
	done

soak:
	STARLOAD_SOAK=long go test ./e2e/model -run Soak -count 1 -timeout 1h -v

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=starload_$(VERSION)_$$platform; \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} $(BUILD) -o dist/$$name/ ./cmd/...; \
		git ls-files README.md CHANGELOG.md LICENSE config.example.toml examples docs | tar -cf - -T - | tar -xf - -C dist/$$name; \
		case $$platform in \
			windows_*) (cd dist && zip -qr $$name.zip $$name) ;; \
			*) tar -czf dist/$$name.tar.gz -C dist $$name ;; \
		esac; \
		rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 starload_* > SHA256SUMS

test-pg14 test-pg18: test-pg%: $(TOOLS)/postgresql-%/bin/postgres
	STARLOAD_PG_BIN=$(<D) go test -count 1 $(PACKAGES)

test-pgbouncer: export PATH := $(PATH):/usr/sbin
test-pgbouncer:
	command -v pgbouncer || { $(SUDO) apt-get update && $(SUDO) apt-get install -y pgbouncer; }
	STARLOAD_TEST_PGBOUNCER=1 go test -count 1 $(PACKAGES)

test-citus:
	@: $${STARLOAD_TEST_CITUS:?must be the URL of a Citus coordinator whose workers are registered}
	go test -count 1 -timeout 1h $(PACKAGES)

$(TOOLS)/postgresql-%/bin/postgres:
	$(CONDA) create -q -y -p $(TOOLS)/postgresql-$* -c conda-forge postgresql=$*

# Built from source, since the linter refuses a Go that is newer than its own.
# Most of its many plugins never run, so optimising them would only slow the build.
$(TOOLS)/golangci-lint-%/bin/golangci-lint:
	GOBIN=$(@D) go install -ldflags '-s -w' -gcflags 'github.com/...=-N -l' github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$*
