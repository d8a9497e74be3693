package kube_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/bespoke-agent/bespoke/internal/kube"
)

type reply struct {
	code int
	body string
}

// serve returns a namespace's pods on a server that gives the replies in turn, and the requests that it gets.
func serve(t *testing.T, namespace string, replies ...reply) (kube.Collection, <-chan string) {
	return serveTo(t, kube.NewClient, namespace, replies...)
}

func serveTo(t *testing.T, newClient func(*rest.Config, time.Duration) (*kube.Client, error), namespace string, replies ...reply) (kube.Collection, <-chan string) {
	requests := make(chan string, len(replies)+1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		next := replies[len(requests)]
		requests <- strings.TrimSpace(r.Method + " " + r.RequestURI + " " + string(body))
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(next.code)
		_, _ = io.WriteString(w, next.body)
	}))
	t.Cleanup(server.Close)
	client, err := newClient(&rest.Config{Host: server.URL}, time.Minute)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return client.Collection(corev1.SchemeGroupVersion.WithResource("pods"), namespace), requests
}

func TestWritesNameTheObjectThatWasRead(t *testing.T) {
	g, read := NewWithT(t), &metav1.ObjectMeta{UID: "u", ResourceVersion: "7"}
	pods, requests := serve(t, "n", reply{200, "{}"}, reply{200, "{}"})
	g.Expect(pods.Delete("a", read, nil).Do(t.Context())).Error().NotTo(HaveOccurred())
	g.Expect(pods.Patch("a", types.MergePatchType, kube.Unchanged(read), "status").WithoutWarnings().Do(t.Context())).Error().NotTo(HaveOccurred())
	g.Expect(<-requests).To(Equal(`DELETE /api/v1/namespaces/n/pods/a?timeout=1m0s {"preconditions":{"uid":"u","resourceVersion":"7"}}`))
	g.Expect(<-requests).To(Equal(`PATCH /api/v1/namespaces/n/pods/a/status?fieldValidation=Ignore&timeout=1m0s {"uid":"u","resourceVersion":"7"}`))
}

func TestANameThatWouldChangeThePathIsNotSent(t *testing.T) {
	for _, bad := range []types.NamespacedName{{Namespace: "n"}, {Namespace: "n", Name: ".."}, {Namespace: "n/m", Name: "a"}} {
		g := NewWithT(t)
		pods, requests := serve(t, bad.Namespace, reply{200, "{}"})
		g.Expect(pods.Delete(bad.Name, &metav1.ObjectMeta{}, nil).Do(t.Context())).Error().To(HaveOccurred())
		g.Expect(requests).To(BeEmpty())
	}
}

func TestOnlyTheServersOwn404MeansGone(t *testing.T) {
	for body, gone := range map[string]bool{
		`{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","code":404}`: true,
		"404 page not found": false,
	} {
		pods, _ := serve(t, "n", reply{404, body})
		_, err := pods.Get("a").Do(t.Context())
		NewWithT(t).Expect(kube.Gone(err)).To(Equal(gone), body)
	}
}

func TestAListIsWholeOrAnError(t *testing.T) {
	g, first := NewWithT(t), reply{200, `{"metadata":{"resourceVersion":"1","continue":"c"},"items":[1]}`}
	pods, requests := serve(t, "", first, reply{200, `{"kind":"PodList","items":[2]}`})
	g.Expect(kube.List[int](t.Context(), pods, kube.ListOptions{LabelSelector: "a"})).To(Equal([]int{1, 2}))
	g.Expect(<-requests).To(Equal("GET /api/v1/pods?labelSelector=a&limit=500&timeout=1m0s"))
	g.Expect(<-requests).To(Equal("GET /api/v1/pods?continue=c&labelSelector=a&limit=500&timeout=1m0s"))

	for _, second := range []reply{{410, "{}"}, {200, "{}"}, {200, `{"kind":"Status"}`}, {200, `{"items":[2`}} {
		pods, _ := serve(t, "", first, second)
		g.Expect(kube.List[int](t.Context(), pods, kube.ListOptions{})).Error().To(HaveOccurred(), second.body)
	}
}
