package kube

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// ReadOnly returns a config whose clients fail, unsent, every request that could change something. They can read, ask
// for reviews and send dry runs.
func ReadOnly(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	return config
}

type readOnly struct{ next http.RoundTripper }

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	review := request.Method == http.MethodPost && slices.ContainsFunc(
		[]string{
			"/apis/authorization.k8s.io/v1/subjectaccessreviews", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
			"/apis/authentication.k8s.io/v1/selfsubjectreviews",
		},
		func(path string) bool { return strings.HasSuffix(request.URL.Path, path) })
	// The server ignores the parameter of a deletion that has a body.
	dryRun := request.URL.Query().Get("dryRun") == metav1.DryRunAll && (request.Method != http.MethodDelete || request.ContentLength == 0)
	if request.Method == http.MethodGet || review || dryRun {
		return r.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close() // it is in memory
	}
	return nil, fmt.Errorf("a dry run may not send %s", request.Method)
}
