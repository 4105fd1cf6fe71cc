package cluster

import (
	"net/http"
	"net/url"
	"os"
	"sync"
)

// ignoreProxy keeps the traffic between voters from going to HTTPS_PROXY. etcd has no setting for that, and asks
// http.ProxyFromEnvironment, which reads the environment once in a process. So that reading is made to find no proxy.
// Workers inherit the environment as it was, and the storage's client reads it for itself.
var ignoreProxy = sync.OnceFunc(func() {
	const variable = "NO_PROXY"
	was, set := os.LookupEnv(variable)
	_ = os.Setenv(variable, "*")
	_, _ = http.ProxyFromEnvironment(&http.Request{URL: new(url.URL)})
	_ = os.Unsetenv(variable)
	if set {
		_ = os.Setenv(variable, was)
	}
})
