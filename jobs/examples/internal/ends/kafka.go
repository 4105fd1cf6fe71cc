package ends

import (
	"errors"
	"flag"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/kafka"
)

const kafkaScheme = "kafka://"

func isKafka(location string) bool { return strings.HasPrefix(location, kafkaScheme) }

// kafkaFlags apply to every Kafka URL of a job.
type kafkaFlags struct {
	cluster     kafka.Cluster
	start       kafka.Start
	group       string
	atLeastOnce bool
	timeout     time.Duration
	maxBytes    int
}

func (k *kafkaFlags) define(flags *flag.FlagSet) {
	flags.Func("kafka-start", "begin a new topic at this `place`: "+kafkaStarts+" (default earliest)", k.setStart)
	flags.StringVar(&k.group, "kafka-group", "", "commit offsets to this consumer `group` (default weir- and the job's name or id)")
	flags.Func("kafka-delivery", "write with this `guarantee`: exactly-once (the default) or at-least-once", func(text string) error {
		if k.atLeastOnce = text == "at-least-once"; !k.atLeastOnce && text != "exactly-once" {
			return errors.New("write exactly-once or at-least-once")
		}
		return nil
	})
	flags.DurationVar(&k.timeout, "kafka-transaction-timeout", 15*time.Minute, "have the broker abort a transaction after so long")
	flags.IntVar(&k.maxBytes, "kafka-max-bytes", 1_048_588, "write batches, and so records, of at most `N` bytes")
	c := &k.cluster
	flags.BoolVar(&c.TLS, "kafka-tls", false, "connect with TLS")
	flags.StringVar(&c.CAFile, "kafka-ca", "", "connect with TLS, and trust the authorities in this PEM `file`")
	flags.StringVar(&c.CertFile, "kafka-cert", "", "present the client certificate in this PEM `file`")
	flags.StringVar(&c.KeyFile, "kafka-key", "", "read the client certificate's key from this PEM `file`")
	flags.Func("kafka-sasl", "authenticate by this `mechanism`: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", func(text string) error {
		c.SASL = kafka.Mechanism(strings.ToUpper(text))
		return nil
	})
	flags.StringVar(&c.User, "kafka-user", "", "authenticate as the user of this `name`")
	flags.StringVar(&c.PasswordEnv, "kafka-password-env", "", "read the password from the environment variable of this `name`")
	flags.StringVar(&c.PasswordFile, "kafka-password-file", "", "read the password from this `file`")
}

const kafkaStarts = "earliest, latest, committed or a time"

func (k *kafkaFlags) setStart(text string) error {
	start, named := map[string]kafka.Start{"earliest": kafka.Earliest(), "latest": kafka.Latest(), "committed": kafka.Committed()}[text]
	if !named {
		t, err := parseStart(text)
		if err != nil {
			return fmt.Errorf("write %s: %w", kafkaStarts, err)
		}
		start = kafka.Timestamp(t)
	}
	k.start = start
	return nil
}

// kafkaAt reads kafka://HOST:PORT/TOPIC, with commas between several brokers or topics.
func (e *Ends) kafkaAt(location string) (kafka.Cluster, []string) {
	if strings.ContainsAny(location, "@?") { // it may hold a secret, and is not repeated
		e.job.Refuse(errors.New("a Kafka URL takes no user, password or query; see --kafka-user and --kafka-password-env"))
	}
	brokers, topics, _ := strings.Cut(strings.TrimPrefix(location, kafkaScheme), "/")
	if brokers == "" || topics == "" {
		e.job.Refuse(fmt.Errorf("%q lacks a broker or a topic; write kafka://HOST:PORT/TOPIC", location))
	}
	cluster := e.kafka.cluster
	cluster.Brokers = strings.Split(brokers, ",")
	return cluster, strings.Split(topics, ",")
}

func kafkaSource[T any](e *Ends, location string, start kafka.Start, decode func(kafka.Record) (T, error)) jobs.Source[T, kafka.Position] {
	cluster, topics := e.kafkaAt(location)
	return kafka.Read(cluster, topics, decode, kafka.Follow(e.follow), kafka.StartAt(start), kafka.Group(e.kafka.group))
}

func kafkaText(r kafka.Record) (string, error) { return textOf(r.Value) }

// kafkaSink keys each result by its first field, if that is a string, so that a user's results stay in order.
func kafkaSink[T any](e *Ends) jobs.Sink[T] {
	cluster, topics := e.kafkaAt(e.output)
	if len(topics) > 1 {
		e.job.Refuse(fmt.Errorf("the output, %s, names several topics; give one", e.output))
	}
	t := reflect.TypeFor[T]()
	keyed := t.Kind() == reflect.Struct && t.NumField() > 0 && t.Field(0).Type.Kind() == reflect.String
	encode := func(result T) (kafka.Record, error) {
		record, err := kafka.ToJSON(result)
		if keyed {
			record.Key = []byte(reflect.ValueOf(result).Field(0).String())
		}
		return record, err
	}
	k := e.kafka
	return kafka.Write(cluster, topics[0], encode, kafka.AtLeastOnce(k.atLeastOnce), kafka.TransactionTimeout(k.timeout), kafka.MaxBytes(k.maxBytes))
}
