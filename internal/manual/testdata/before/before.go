// Package before holds types of docs/evolution.md as an earlier version of the job had them.
package before

type Account struct {
	Owner  string
	Total  int32
	Legacy bool
}

type Price struct{ Euros float64 }

type Visits struct{ N uint8 }

func (v Visits) MarshalBinary() ([]byte, error)     { return []byte{v.N}, nil }
func (v *Visits) UnmarshalBinary(data []byte) error { v.N = data[0]; return nil }

type Customer struct {
	Name string `avro:"name"`
}

func (Customer) AvroSchema() string {
	return `{"type": "record", "name": "Customer", "fields": [{"name": "name", "type": "string"}]}`
}
