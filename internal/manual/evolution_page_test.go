package manual

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/weir-io/weir/jobs"
	"github.com/weir-io/weir/jobs/avro"
)

type Account struct {
	Owner   string
	Balance int64    `weir:"was=Total"` // renamed, and widened from int32
	Frozen  bool     `weir:"new"`       // has nothing to do with the removed field Legacy
	_       struct{} `weir:"removed=Legacy"`
}

var accounts = jobs.Value[string, Account]("accounts", jobs.Formerly("totals"))

func balances(payments jobs.Stream[Payment]) jobs.Stream[Account] {
	return jobs.Process(jobs.KeyBy(payments, userOf), "balances", func(c *jobs.Context[string, Account], p Payment) error {
		account := accounts.Get(c)
		account.Balance += p.Amount
		accounts.Set(c, account)
		c.Emit(account)
		return nil
	}, accounts).Formerly("totals-per-user")
}

var spent = jobs.Value[string, int64]("spent")

// spending was keyed by the user as written, and is now keyed by the user in lower case.
func spending(payments jobs.Stream[Payment]) jobs.Stream[int64] {
	byUser := jobs.KeyBy(payments, func(p Payment) string { return strings.ToLower(p.User) })
	sums := jobs.Process(byUser, "spending", func(c *jobs.Context[string, int64], p Payment) error {
		spent.Set(c, spent.Get(c)+p.Amount)
		c.Emit(spent.Get(c))
		return nil
	}, spent)
	return jobs.MigrateKey(sums, 1,
		func(user string) (string, error) { return strings.ToLower(user), nil },
		spent.MergedBy(func(sofar, next int64) (int64, error) { return sofar + next, nil }))
}

type Price struct{ Cents int64 }

type priceV1 struct{ Euros float64 }

func migratePrices(j *jobs.Job) {
	jobs.Migrate(j, func(old priceV1) (Price, error) {
		if !(math.Abs(old.Euros) < 1e12) {
			return Price{}, fmt.Errorf("%v is not a price", old.Euros)
		}
		return Price{Cents: int64(math.Round(old.Euros * 100))}, nil
	})
}

// Visits was one byte in version 0, and is decimal in version 1.
type Visits struct{ n int }

func (Visits) Versions() (oldest, current int) { return 0, 1 }

func (v Visits) MarshalBinary() ([]byte, error) { return []byte(strconv.Itoa(v.n)), nil }

func (v *Visits) UnmarshalBinary(data []byte) (err error) {
	v.n, err = strconv.Atoi(string(data))
	return err
}

func (v *Visits) UnmarshalVersion(_ int, data []byte) error {
	v.n = int(data[0])
	return nil
}

type Customer struct {
	FullName string `avro:"full_name"`
	Credit   int64  `avro:"credit"`
}

func (Customer) AvroSchema() string {
	return `{"type": "record", "name": "Customer", "fields": [
		{"name": "full_name", "type": "string", "aliases": ["name"]},
		{"name": "credit", "type": "long", "default": 100}]}`
}

var customers = jobs.Value[string, avro.Record[Customer]]("customers")
