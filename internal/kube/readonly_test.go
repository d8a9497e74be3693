package kube_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/bespoke-agent/bespoke/internal/kube"
)

func TestReadOnly(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	client, err := rest.HTTPClientFor(kube.ReadOnly(&rest.Config{Host: server.URL}))
	g.Expect(err).NotTo(HaveOccurred())
	for _, c := range []struct {
		method, path, body string
		sent               bool
	}{
		{"GET", "/api/v1/pods", "", true},
		{"PUT", "/api/v1/pods/a?dryRun=All", "{}", true},
		{"DELETE", "/api/v1/pods/a?dryRun=All", "", true},
		{"POST", "/prefix/apis/authorization.k8s.io/v1/subjectaccessreviews", "{}", true},
		{"POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", "{}", true},
		{"POST", "/api/v1/pods", "{}", false},
		{"PATCH", "/api/v1/pods/a?dryRun=", "{}", false},
		{"DELETE", "/api/v1/pods/a?dryRun=All", "{}", false},
	} {
		request, err := http.NewRequestWithContext(t.Context(), c.method, server.URL+c.path, strings.NewReader(c.body))
		g.Expect(err).NotTo(HaveOccurred())
		response, err := client.Do(request)
		if err == nil {
			g.Expect(response.Body.Close()).To(Succeed())
		}
		g.Expect(err == nil).To(Equal(c.sent), "%+v: %v", c, err)
	}
}
