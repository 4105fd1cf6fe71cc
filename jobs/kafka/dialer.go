package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// anyBroker is the only seed that a client is given. The client tries its seeds one at a time and keeps returning to
// them, so a seed that drops packets would stall it repeatedly. The dialer never resolves this name. It connects to a
// broker that has just answered instead.
const anyBroker = "any-broker.invalid:9092"

// headStart is how long the preferred broker has to answer before the others are asked too.
const headStart = 200 * time.Millisecond

// dialer connects clients to the brokers of one cluster.
type dialer struct {
	seeds  []string
	secure *tls.Config // or nil

	mu         sync.Mutex
	preferred  string   // the broker that answered last
	advertised []string // the brokers in the cluster's metadata, which may outlive the seeds
}

func newDialer(brokers []string, secure *tls.Config) (*dialer, error) {
	d := &dialer{secure: secure}
	for _, broker := range brokers {
		host, port, err := net.SplitHostPort(broker)
		if err != nil {
			host = strings.Trim(broker, "[]")
			port = "9092"
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return nil, fmt.Errorf("the port of broker %q is not a number up to 65535; give each as HOST:PORT", broker)
		}
		d.seeds = append(d.seeds, net.JoinHostPort(host, port))
	}
	d.preferred = d.seeds[0]
	return d, nil
}

// learn notes the brokers that a cluster's metadata names.
func (d *dialer) learn(brokers []kmsg.MetadataResponseBroker) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.advertised = nil
	for _, b := range brokers {
		d.advertised = append(d.advertised, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
	}
}

// candidates returns each known address once, the preferred one first.
func (d *dialer) candidates() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	addresses := []string{d.preferred}
	for _, address := range slices.Concat(d.seeds, d.advertised) {
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func (d *dialer) dial(ctx context.Context, _, address string) (_ net.Conn, err error) {
	if address == anyBroker {
		if address, err = d.findBroker(ctx); err != nil {
			return nil, err
		}
	}
	return d.connect(ctx, address)
}

func (d *dialer) connect(ctx context.Context, address string) (net.Conn, error) {
	plain := &net.Dialer{Timeout: dialTimeout}
	if d.secure == nil {
		return plain.DialContext(ctx, "tcp", address)
	}
	return (&tls.Dialer{NetDialer: plain, Config: d.secure}).DialContext(ctx, "tcp", address)
}

// findBroker returns the address of the first broker to answer, or else the error of the first to fail.
func (d *dialer) findBroker(ctx context.Context) (string, error) {
	addresses := d.candidates()
	if len(addresses) == 1 {
		return addresses[0], nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	othersWait, askOthers := context.WithTimeout(ctx, headStart)
	defer askOthers()
	type answer struct {
		address string
		err     error
	}
	answers := make(chan answer, len(addresses))
	for i, address := range addresses {
		go func() {
			if i > 0 {
				<-othersWait.Done()
			}
			answers <- answer{address, d.ping(ctx, address)}
		}()
	}
	var firstErr error
	for range addresses {
		a := <-answers
		if a.err == nil {
			d.mu.Lock()
			d.preferred = a.address
			d.mu.Unlock()
			return a.address, nil
		}
		firstErr = cmp.Or(firstErr, a.err)
		askOthers()
	}
	return "", firstErr
}

// ping checks that a broker answers ApiVersions. It uses its own connection, since a broker that requires SASL answers
// that request only once on each.
func (d *dialer) ping(ctx context.Context, address string) error {
	conn, err := d.connect(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := conn.SetDeadline(time.Now().Add(dialTimeout)); err != nil {
		return err
	}
	if _, err := conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("weir")).AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 1)); err != nil {
		return err
	}
	var size [4]byte
	_, err = io.ReadFull(conn, size[:])
	return err
}
