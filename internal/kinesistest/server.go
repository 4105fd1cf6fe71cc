// Package kinesistest gives tests streams on kinesalite, behind a proxy that adds
// what the service does and kinesalite does not: paging, throttling, empty
// replies, expiring iterators and shards, and the passing of days.
//
// One server on 127.0.0.1 serves a whole test process, and ends with it.
package kinesistest

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// installed is where .ci/run puts kinesalite, from the root of the module.
const installed = ".tools/kinesalite-3.3.3/node_modules/kinesalite"

// The server exits when its input closes, as it does however the test process ends.
const script = `
const server = require(process.argv[1])({createStreamMs: 0, updateStreamMs: 0, deleteStreamMs: 0, shardLimit: 10000})
server.keepAliveTimeout = 0
server.listen(0, '127.0.0.1', () => console.log(server.address().port))
process.stdin.on('end', () => process.exit()).resume()`

var errMissing = errors.New("kinesalite is not installed; install Node.js and run '.ci/run kinesalite'")

// kinesalite starts the server, and returns its URL.
var kinesalite = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), installed)
	cmd := exec.Command("node", "-e", script, folder)
	if _, err := os.Stat(folder); err != nil || cmd.Err != nil {
		return "", errMissing
	}
	if _, err := cmd.StdinPipe(); err != nil {
		return "", err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	port, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return "", fmt.Errorf("kinesalite did not start: %w", err)
	}
	go func() { _ = cmd.Wait() }() // which keeps the server's input from the collector
	return "http://127.0.0.1:" + strings.TrimSpace(port), nil
})

var proxy = sync.OnceValue(func() string { return httptest.NewServer(http.HandlerFunc(serve)).URL })

// Env returns the variables that point the AWS SDK at the proxy, and at nothing else.
func Env() []string { return EnvFor(proxy()) }

// EnvFor is Env for another endpoint on this host.
func EnvFor(endpoint string) []string {
	return []string{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_PROFILE=", "AWS_DEFAULT_PROFILE=", "AWS_DEFAULT_REGION=", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=dummysecret", "AWS_SESSION_TOKEN=", "AWS_REGION=us-east-1",
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_ENDPOINT_URL_KINESIS=" + endpoint,
	}
}
