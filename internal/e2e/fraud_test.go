package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/weir-io/weir/jobs/examples/fraud"
)

func init() { testJobs["test:fraud"] = fraud.Job }

func TestTheFraudExampleFindsAPairThatARescaleDivides(t *testing.T) {
	u := newParallelUser(t)
	tiers := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"tier":"%s's"}`, r.FormValue("user"))
	}))
	defer tiers.Close()
	u.write("rules.csv", "tier,small,large\nann's,1,500\n")
	u.write("payments.csv", "user,amount,time\nann,1,1000\nbob,1,1000\n")
	job := " test:fraud --input payments.csv --rules rules.csv --output alerts --unchecked-output unchecked --tiers " + tiers.URL
	id := u.run(argv("run -d -p 2" + job + " --follow")...)
	u.awaitRecords(id, 3)
	savepoint := u.run("stop", id)

	u.appendTo("payments.csv", "ann,900,2000\nbob,900,2000\n")
	u.run(argv("run -p 3 -s ?"+job, savepoint)...)
	u.mustHaveObjects("alerts", `{"first":{"user":"ann","amount":1,"time":1000,"tier":"ann's"},"second":{"user":"ann","amount":900,"time":2000,"tier":"ann's"}}`)
	u.mustHaveObjects("unchecked", `{"payment":{"user":"bob","amount":900,"time":2000,"tier":"bob's"},"reason":"its tier has no rule"}`)
}
