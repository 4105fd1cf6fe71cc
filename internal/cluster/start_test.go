package cluster

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func with(c Config, change func(*Config)) Config {
	change(&c)
	return c
}

func TestANodeThatDoesNotFitIsRefusedAndCanTryAgain(t *testing.T) {
	t.Parallel()
	a := start(t, configure(t, nil))
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	port := taken.Addr().(*net.TCPAddr).Port

	c := configure(t, a)
	wantRefusal(t, a.config, "another node is running", a.config.DataDir)
	wantRefusal(t, with(c, func(c *Config) { c.Host = "0.0.0.0" }), "wildcard")
	wantRefusal(t, with(c, func(c *Config) { c.Advertise = "127.0.0.1:80" }), "--advertise")
	wantRefusal(t, with(c, func(c *Config) { c.Token = "" }), "WEIR_TOKEN")
	wantRefusal(t, with(c, func(c *Config) { c.Token = "another" }), "another token", "WEIR_TOKEN")
	wantRefusal(t, with(c, func(c *Config) { c.Build = "build-two" }), "build-one", "build-two")
	wantRefusal(t, with(c, func(c *Config) { c.Storage = "/other" }), "/shared", "/other")
	wantRefusal(t, with(c, func(c *Config) { c.PeerPort = port }), strconv.Itoa(port), "--peer-port")
	wantRefusal(t, with(c, func(c *Config) { c.EtcdPort = port }), strconv.Itoa(port), "--etcd-port")
	wantRefusal(t, with(c, func(c *Config) { c.RaftPort = port }), strconv.Itoa(port), "--raft-port")
	wantRefusal(t, with(c, func(c *Config) { c.RaftPort = 70000 }), "70000", "--raft-port")
	wantRefusal(t, with(c, func(c *Config) {
		c.Join = func(context.Context) (Invitation, error) { return Invitation{}, nil }
	}), "did not answer as a node")
	unreachable := func(context.Context, string, bool) error { return errors.New("no marker") }
	wantRefusal(t, with(c, func(c *Config) { c.CheckStorage = unreachable }), "no marker")
	wantRefusal(t, with(c, func(c *Config) {
		c.CheckStorage = unreachable
		c.Join = nil
	}), "no marker")

	b := start(t, c)
	awaitShape(t, a, "VS")
	b.Close()
	stranger := start(t, configure(t, nil))
	wantRefusal(t, with(c, func(c *Config) { c.Join = configure(t, stranger).Join }), a.ClusterID(), stranger.ClusterID())
	wantRefusal(t, with(c, func(c *Config) {
		c.Build = "build-two"
		c.Join = nil
	}), "build-one", "build-two")
	wantRefusal(t, with(c, func(c *Config) { c.Token = "another" }), "WEIR_TOKEN", "--rotate-token")
	wantRefusal(t, with(c, func(c *Config) { c.Storage = "/other" }), "/shared", "/other")
	wantRefusal(t, with(c, func(c *Config) { c.Advertise = "localhost" }), "127.0.0.1", "localhost")
	again := start(t, with(c, func(c *Config) {
		c.Join = nil
		c.PeerPort = 0
		c.EtcdPort = 0
		c.RaftPort = 0
	}))
	if was, now := b.folder.read(), again.folder.read(); now.ID != was.ID || now.Ports != was.Ports {
		t.Errorf("the node was %+v and is now %+v", was, now)
	}
}

func TestADamagedDataFolderIsRefused(t *testing.T) {
	t.Parallel()
	m := start(t, configure(t, nil))
	m.Close()
	c, path := m.config, m.folder.path(identityFile)
	wantRefusal(t, with(c, func(c *Config) { c.RaftPort = m.folder.read().Ports.Raft + 1 }), "--raft-port", "votes on port")
	good, err := os.ReadFile(path)
	must(t, err)
	for content, words := range map[string]string{`{"version":2,"id":[]}`: "version 2", `{"vers`: "damaged", `{}`: "damaged"} {
		must(t, os.WriteFile(path, []byte(content), 0o600))
		wantRefusal(t, c, path, words)
	}
	must(t, os.Remove(path))
	wantRefusal(t, c, path, "missing")
	must(t, os.WriteFile(path, good, 0o600))
	etcd := m.folder.path(etcdFolder)
	must(t, os.Rename(etcd, etcd+".moved"))
	wantRefusal(t, c, etcd, "missing")
	must(t, os.Rename(etcd+".moved", etcd))
	must(t, os.WriteFile(filepath.Join(etcd, "member", "snap", "db"), []byte(strings.Repeat("junk", 9000)), 0o600))
	wantRefusal(t, c, etcd, "invalid database")
}

func TestAFoundingThatWasCutShortIsRepeatedWithTheSameID(t *testing.T) {
	t.Parallel()
	var calls []string
	c := configure(t, nil)
	c.CheckStorage = func(_ context.Context, id string, founding bool) error {
		if calls = append(calls, id+" "+strconv.FormatBool(founding)); len(calls) == 1 {
			return errors.New("cut short")
		}
		return nil
	}
	wantRefusal(t, c, "cut short")
	m := start(t, c)
	must(t, m.folder.update(func(i *identity) {
		i.Joined = false
		i.Voter = false
	})) // as just before Start's last write
	kill(m)
	kill(start(t, c))
	awaitShape(t, start(t, c), "V")
	founding := m.ClusterID() + " true,"
	if got, want := strings.Join(calls, ","), founding+founding+founding+m.ClusterID()+" false"; got != want {
		t.Errorf("the storage was asked %s, want %s", got, want)
	}
}

func TestAKilledClusterRestartsOnANewBuildAndToken(t *testing.T) {
	t.Parallel()
	nodes := grow(t, 4)
	before := lead(t, nodes[3])
	must(t, before.Put(bounded(t), "job", []byte("kept")))
	var configs []Config
	for _, m := range nodes {
		kill(m)
		configs = append(configs, with(m.config, func(c *Config) {
			c.Build = "build-two"
			c.Token = "new"
			c.RotateToken = true
		}))
	}

	ctx, cancel := context.WithCancel(bounded(t))
	_, err := Start(ctx, with(configs[0], func(c *Config) {
		c.Log = func(format string, _ ...any) {
			if strings.Contains(format, "waiting for a quorum") {
				cancel()
			}
		}
	}))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("a lone voter's start ended with %v, want it to say that it waits", err)
	}

	// The old leader and one voter stay down, with their leases revived.
	again := startAll(t, configs[:2]...)
	awaitShape(t, again[0], "VVvs")
	after := lead(t, again[0])
	wantJob(t, after, "kept")
	if after.Number() <= before.Number() {
		t.Errorf("term %d follows term %d", after.Number(), before.Number())
	}
	start(t, configs[3]).Close()
	start(t, with(configs[3], func(c *Config) { c.RotateToken = false }))
}

func TestPickedPortsLieOutsideTheEphemeralRange(t *testing.T) {
	for range 100_000 {
		if p := pickPort(10100, 65400); p < minPicked || p >= 10100 && p <= 65400 || p > maxPort {
			t.Fatalf("picked port %d", p)
		}
	}
}
