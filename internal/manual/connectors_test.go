package manual

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/weir-io/weir/jobs"
)

func isBothCountdowns(t *testing.T, got []string) {
	t.Helper()
	want := []string{"1", "2", "3"}
	for n := range 5000 {
		want = append(want, strconv.Itoa(n+1))
	}
	equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
}

func TestLaunchPrintsBothCountdowns(t *testing.T) { isBothCountdowns(t, run(t, "launch")) }

func TestADepotThatStoresAParcelAndThenFailsHasEachNumberOnce(t *testing.T) {
	var (
		mu      sync.Mutex
		puts    int
		parcels = map[string]string{}
	)
	depot := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || r.Method == http.MethodHead {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		parcels[r.URL.Path] = strings.Trim(string(body), "[]")
		puts++
		if puts == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	run(t, "deliver", "--depot", depot.URL)
	depot.Close()

	var numbers []string
	for _, parcel := range parcels {
		numbers = append(numbers, strings.Fields(parcel)...)
	}
	isBothCountdowns(t, numbers)
	if puts <= len(parcels) {
		t.Errorf("%d PUTs made %d parcels, so the commit that failed was not repeated", puts, len(parcels))
	}
}

func TestADepotThatDoesNotExistFailsItsCheck(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	var depot jobs.DestinationChecker = Depot(server.URL + "/mistyped")
	if err := depot.CheckDestination(t.Context()); err == nil || !strings.Contains(err.Error(), "/mistyped: 404") {
		t.Fatalf("the check says %v", err)
	}
}

func TestACountdownResumesAtItsPosition(t *testing.T) {
	reader, err := Countdowns{"a": 9}.Open(t.Context(), jobs.Task{})
	if err != nil {
		t.Fatal(err)
	}
	b := jobs.Batch[int, int]{Limit: 2}
	if err := errors.Join(reader.Add(t.Context(), jobs.Split[int]{ID: "a", Position: 4, Restored: true}), reader.Read(t.Context(), &b)); err != nil {
		t.Fatal(err)
	}
	equal(t, append(b.Records, b.Position), 4, 3, 2)
}
