# build, demo, test and race need only Go, gcc and make.
GOLANGCI_LINT = golangci-lint
BUF = buf

PACKAGES = ./...
TEST_FLAGS =
KILLS = 250
SEED = 1

# docs/performance.md explains these.
WORKLOAD = keyed-count
ROUNDS = 3
FLAGS =
WEIR_FLAGS =
FLINK_FLAGS =

.PHONY: build demo test race chaos lint bench bench-checkpoints bench-long generate
.NOTPARALLEL:

# Without -trimpath, plugins would depend on where this machine keeps its modules.
build:
	go build -trimpath -o weir .

demo: build
	@go run -trimpath ./internal/demo ./weir

test:
	go test -timeout 20m $(TEST_FLAGS) $(PACKAGES)

race:
	go test -timeout 20m -race $(TEST_FLAGS) $(PACKAGES)

chaos:
	go test -timeout 30m -v -run Chaos ./internal/e2e -kills $(KILLS) -seed $(SEED)

lint:
	go vet $(PACKAGES)
	GOOS=darwin go vet $(PACKAGES)
	$(GOLANGCI_LINT) run --allow-parallel-runners $(PACKAGES)

bench bench-long: build
	@go run -trimpath ./bench/compare -rounds $(ROUNDS) -weir-flags '$(WEIR_FLAGS)' -flink-flags '$(FLINK_FLAGS)' $(WORKLOAD) $(SIZE) $(FLAGS)

bench: SIZE =
bench-long: SIZE = --events 800000000

bench-checkpoints:
	go test -timeout 60m -run '^$$' -bench . -benchtime 1x ./internal/e2e

generate:
	cd internal/wire && $(BUF) generate
