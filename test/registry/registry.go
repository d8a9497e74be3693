// Package registry runs a real OCI registry on loopback, with TLS from a CA of its own and with authentication.
package registry

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/registry"
	certutil "k8s.io/client-go/util/cert"
)

const (
	// User is the one user that a registry knows.
	User = "deployer"
	// Alias is a further name in the certificate. It resolves nowhere, so only a test's proxy can reach it.
	Alias = "registry.invalid"
)

// Options says how a registry is set up.
type Options struct {
	// Address is where it listens. The default is a free port of 127.0.0.1.
	Address string
	// Tokens makes it ask for a bearer token from its token service, in place of basic authentication.
	Tokens bool
	// Anonymous lets everybody in.
	Anonymous bool
}

// Registry keeps its content in memory.
type Registry struct {
	// Host is the registry's address and port, as references name it.
	Host string
	// CA is the PEM for a pull secret's ca.crt.
	CA []byte
	// Password is that of User.
	Password string

	options Options
	token   string
	content http.Handler
	// storage is the second server, to which the fault Redirect sends clients.
	front, storage *http.Server
	storageHost    string

	fault           atomic.Int32
	requests, leaks atomic.Int64
}

// Start returns a registry that is listening.
func Start(options Options) (*Registry, error) {
	address := cmp.Or(options.Address, "127.0.0.1:0")
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("reading the registry's address: %w", err)
	}
	// The chain has the serving certificate and then its CA.
	chain, key, err := certutil.GenerateSelfSignedCertKey(host, nil, []string{"localhost", Alias})
	if err != nil {
		return nil, fmt.Errorf("making the registry's certificate: %w", err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("loading the registry's certificate: %w", err)
	}
	r := &Registry{
		CA: encodeCertificate(pair.Certificate[1]), Password: rand.Text(),
		options: options, token: rand.Text(), content: registry.New(registry.Logger(log.New(io.Discard, "", 0))),
	}
	if r.storage, r.storageHost, err = serve(net.JoinHostPort(host, "0"), pair, r.serveStorage); err != nil {
		return nil, err
	}
	if r.front, r.Host, err = serve(address, pair, r.serveFront); err != nil {
		r.storage.Close()
		return nil, err
	}
	return r, nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
}

func serve(address string, pair tls.Certificate, handler http.HandlerFunc) (*http.Server, string, error) {
	listener, err := tls.Listen("tcp", address, &tls.Config{Certificates: []tls.Certificate{pair}})
	if err != nil {
		return nil, "", fmt.Errorf("starting the registry: %w", err)
	}
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	go server.Serve(listener) //nolint:errcheck // It ends with an error when it is closed.
	return server, listener.Addr().String(), nil
}

// Close stops the registry and ends its connections.
func (r *Registry) Close() {
	r.front.Close()
	r.storage.Close()
}

// DockerConfig returns a pull secret's .dockerconfigjson, which is also a config.json for Docker and Helm.
func (r *Registry) DockerConfig() []byte {
	auth := base64.StdEncoding.EncodeToString([]byte(User + ":" + r.Password))
	return fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, r.Host, auth)
}

// Requests counts the requests that have come over the network. PushChart and PushManifests make none.
func (r *Registry) Requests() int { return int(r.requests.Load()) }

// Leaks counts the requests that brought credentials along a redirect.
func (r *Registry) Leaks() int { return int(r.leaks.Load()) }

func (r *Registry) serveFront(w http.ResponseWriter, request *http.Request) {
	r.requests.Add(1)
	fault := Fault(r.fault.Load())
	switch {
	case fault.refuses(w, request):
	case request.URL.Path == "/token":
		r.serveToken(w, request)
	case !r.admits(request):
		challenge := `Basic realm="registry"`
		if r.options.Tokens {
			challenge = fmt.Sprintf(`Bearer realm="https://%s/token",service="registry"`, request.Host)
		}
		w.Header().Set("WWW-Authenticate", challenge)
		w.WriteHeader(http.StatusUnauthorized)
	default:
		r.serveContent(w, request, fault)
	}
}

func (r *Registry) serveToken(w http.ResponseWriter, request *http.Request) {
	if !r.hasPassword(request) {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	fmt.Fprintf(w, `{"token":%q}`, r.token)
}

func (r *Registry) admits(request *http.Request) bool {
	if r.options.Tokens {
		return request.Header.Get("Authorization") == "Bearer "+r.token
	}
	return r.hasPassword(request)
}

func (r *Registry) hasPassword(request *http.Request) bool {
	user, password, _ := request.BasicAuth()
	return r.options.Anonymous || user == User && password == r.Password
}

func (r *Registry) serveStorage(w http.ResponseWriter, request *http.Request) {
	r.requests.Add(1)
	if request.Header.Get("Authorization") != "" {
		r.leaks.Add(1)
	}
	r.content.ServeHTTP(w, request)
}
