package oci_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/internal/engine/oci"
	"github.com/bespoke-agent/bespoke/test/registry"
)

// serve starts a server for answers that no real registry gives. All such servers have the same certificate.
func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func pullFrom(t *testing.T, server *httptest.Server, login string) error {
	host := server.Listener.Addr().String()
	pull := engine.Pull{Image: host + "/shop" + someDigest, DockerConfig: fmt.Appendf(nil, `{"auths":{%q:%s}}`, host, login)}
	if server.TLS != nil {
		pull.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	}
	_, err := oci.Pull(t.Context(), pull)
	return err
}

func challenge(w http.ResponseWriter, realm string) {
	w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer realm=%q", realm))
	w.WriteHeader(http.StatusUnauthorized)
}

const password = `{"username":"a","password":"` + registry.Private + `"}`

func TestPullNeverUsesPlainHTTP(t *testing.T) {
	var requests atomic.Int32
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer plain.Close()
	expectFailure(t, pullFrom(t, plain, password), "doesn't speak TLS", false)

	realm := serve(t, func(w http.ResponseWriter, _ *http.Request) { challenge(w, plain.URL) })
	expectFailure(t, pullFrom(t, realm, password), "it needs TLS", false)

	redirect := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, plain.URL+"/v2/", http.StatusFound) })
	expectFailure(t, pullFrom(t, redirect, password), "without TLS", false)
	NewWithT(t).Expect(requests.Load()).To(BeZero())
}

func TestPullKeepsCredentialsFromTheTokenServiceOfAnotherHost(t *testing.T) {
	var asked, leaks atomic.Int32
	var front *httptest.Server
	elsewhere := serve(t, func(w http.ResponseWriter, _ *http.Request) { challenge(w, front.URL+"/chosen-elsewhere") })
	front = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v2/" {
			http.Redirect(w, r, elsewhere.URL+"/v2/", http.StatusFound)
			return
		}
		asked.Add(1)
		if r.Header.Get("Authorization") != "" {
			leaks.Add(1)
		}
		w.WriteHeader(http.StatusUnauthorized)
	})
	expectFailure(t, pullFrom(t, front, password), "401", false)
	NewWithT(t).Expect([]int32{asked.Load(), leaks.Load()}).To(Equal([]int32{1, 0}))
}

func TestPullDoesNotPostARefreshTokenAlongARedirect(t *testing.T) {
	var requests atomic.Int32
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { requests.Add(1) })
	front := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v2/" {
			challenge(w, "https://"+r.Host+"/token")
			return
		}
		// The library refuses another port at a loopback address, but not at a name.
		http.Redirect(w, r, strings.Replace(elsewhere.URL, "127.0.0.1", "localhost", 1), http.StatusTemporaryRedirect)
	})
	expectFailure(t, pullFrom(t, front, `{"identitytoken":"`+registry.Private+`"}`), "may not have the credentials", false)
	NewWithT(t).Expect(requests.Load()).To(BeZero())
}

func TestPullRefusesOddAnswers(t *testing.T) {
	for words, handler := range map[string]http.HandlerFunc{
		"redirects more than 10 times": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.Path, http.StatusFound) },
		"with another digest":          func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, registry.Private) },
		"sent a manifest with another": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/vnd.docker.distribution.manifest.v1+prettyjws")
			w.Header().Set("Docker-Content-Digest", someDigest[1:])
			fmt.Fprint(w, "{}")
		},
		"more than 32 MiB": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, oci.MaxLayerBytes+1)) },
		"403 Forbidden":    func(w http.ResponseWriter, _ *http.Request) { http.Error(w, registry.Private, http.StatusForbidden) },
	} {
		t.Run(words, func(t *testing.T) {
			server := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/v2/" {
					handler(w, r)
				}
			})
			expectFailure(t, pullFrom(t, server, password), words, false)
		})
	}
}

func TestPullGoesThroughTheProxy(t *testing.T) {
	r, pull := start(t, registry.Options{Tokens: true})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Proxy-Authorization") == "" {
			http.Error(w, registry.Private, http.StatusProxyAuthRequired)
			return
		}
		far, err := net.Dial("tcp", r.Host)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	defer proxy.Close()
	pull.Image = strings.Replace(pull.Image, r.Host, registry.Alias, 1)
	pull.DockerConfig = []byte(strings.Replace(string(pull.DockerConfig), r.Host, registry.Alias, 1))
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")

	t.Setenv("HTTPS_PROXY", proxy.URL)
	_, err := oci.Pull(t.Context(), pull)
	expectFailure(t, err, "the proxy answers 407", false)

	t.Setenv("HTTPS_PROXY", "http://me:secret@"+proxy.Listener.Addr().String())
	NewWithT(t).Expect(oci.Pull(t.Context(), pull)).To(BeEquivalentTo(chart))
}
