package manual

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/weir-io/weir/internal/kinesistest"
	"github.com/weir-io/weir/jobs"
)

func TestArrivalsHaveTheirKeyAndTime(t *testing.T) {
	stream := kinesistest.NewStream(t, 2)
	before := jobs.TimeOf(time.Now().Add(-time.Second))
	for _, setting := range kinesistest.Env() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	stream.Put(kinesistest.Entry{PartitionKey: "shop", Data: []byte(`{"user":"ann","amount":5,"time":1000}`)})

	var got Arrival
	if err := json.Unmarshal([]byte(strings.Join(run(t, "arrivals", "--stream", stream.Name), "")), &got); err != nil {
		t.Fatal(err)
	}
	if got.Key != "shop" || got.Time < before || got.Payment != paid(5, 1) {
		t.Errorf("got %+v", got)
	}
}
