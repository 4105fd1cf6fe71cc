package e2e

import (
	"os"
	"path/filepath"
	"strings"
)

const formatsJob = `package main

import (
	shop "example.com/job/shop"
	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/avro"
	"github.com/weir-io/weir/jobs/files"
)

type Sum struct{ Total int32 }

func (Sum) AvroSchema() string {
	return ` + "`" + `{"type": "record", "name": "Sum", "fields": [{"name": "Total", "type": "int"}]}` + "`" + `
}

type Both struct {
	Message *shop.Totals
	Record  avro.Record[Sum]
}

var both = jobs.Value[string, Both]("both")

func Formats(j *jobs.Job) {
	input, output, follow := j.Flags.String("input", "", ""), j.Flags.String("output", "", ""), j.Flags.Bool("follow", false, "")
	j.Parse()
	events := jobs.From(j, "events", files.Read[Event](*input, files.Follow(*follow)))
	jobs.Process(jobs.KeyBy(events, func(e Event) string { return e.User }), "op", func(c *jobs.Context[string, Result], e Event) error {
		b := both.Get(c)
		if b.Message == nil {
			b.Message = new(shop.Totals)
		}
		b.Message.Count++
		b.Record.Value.Total += int32(e.Amount)
		both.Set(c, b)
		c.Emit(Result{e.User, int64(b.Message.Count), int64(b.Record.Value.Total)})
		return nil
	}, both).To("output", files.Write[Result](*output))
}
`

// evolvesMessagesAndRecords is a part of TestAnInstalledWeir.
func evolvesMessagesAndRecords(u *user, project string) {
	generate := func(version string) {
		code, err := os.ReadFile(filepath.Join(project, "internal/protobuf/testdata/shop", version, "totals.pb.go"))
		u.check(err)
		u.write("job/shop/totals.pb.go", string(code))
	}
	u.run("init", "job")
	generate("v1")
	u.write("job/formats.go", formatsJob)
	u.tool("job", "go", "vet")
	u.write("events/0.csv", "user,amount\nann,5\n")
	savepoint := u.runningTotals(1, "-c", "Formats", "./job")

	generate("v2")
	u.write("job/formats.go", strings.NewReplacer("Message.Count", "Message.Orders", "int32", "int64", `"int"`, `"long"`).Replace(formatsJob))
	u.write("events/1.csv", "user,amount\nann,4000000000\n")
	u.mustFail(u.try(argv("run -c Formats -s ? ./job --input events --output out", savepoint)...), 0,
		"field Message.count is renamed to orders", "field Record.Total is promoted from int to long")
	u.mustHaveCommitted([]string{`{"user":"ann","count":1,"total":5}`, `{"user":"ann","count":2,"total":4000000005}`}, "out")
}
