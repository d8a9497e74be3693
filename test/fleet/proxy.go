package fleet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

// Proxy stands between a client and an API server, and fails on demand. It starts out passing
// everything. Each switch of behaviour cuts the open watches and the hanging requests, so that
// clients meet the new behaviour at once.
type Proxy struct {
	URL string
	// Kubeconfig and Config are the user's, pointed at the proxy.
	Kubeconfig string
	Config     *rest.Config

	server   *httptest.Server
	upstream http.Handler

	mu      sync.Mutex
	hook    func(*Call)
	current context.Context // ends at the next switch
	cut     context.CancelFunc
}

// Call is a request that has reached a Proxy. A hook answers it with one of its methods, or
// through Writer.
type Call struct {
	Request
	HTTP   *http.Request
	Writer http.ResponseWriter

	upstream  http.Handler
	behaviour context.Context
}

// StartProxy starts a proxy that forwards to the user's cluster, as that user.
func (u *User) StartProxy() (*Proxy, error) {
	// Cut connections are the purpose here, and not worth a log line.
	quiet := log.New(io.Discard, "", 0)
	upstream, err := u.reverseProxy(quiet)
	if err != nil {
		return nil, err
	}
	ca := u.cluster.fleet.authority
	pair, err := tls.LoadX509KeyPair(ca.servingCertPath, ca.servingKeyPath)
	if err != nil {
		return nil, fmt.Errorf("loading the proxy's certificate: %w", err)
	}
	clients := x509.NewCertPool()
	clients.AddCert(ca.cert)

	p := &Proxy{upstream: upstream}
	p.Pass()
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2 = true
	p.server.Config.ErrorLog = quiet
	p.server.TLS = &tls.Config{
		Certificates: []tls.Certificate{pair},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    clients,
	}
	p.server.StartTLS()
	if err := u.cluster.fleet.own(p.Stop); err != nil {
		return nil, err
	}
	p.URL = p.server.URL
	p.Kubeconfig = u.Kubeconfig + "-via-" + p.server.Listener.Addr().String()[len(loopback)+1:]
	if p.Config, err = u.writeKubeconfig(p.Kubeconfig, p.URL); err != nil {
		return nil, err
	}
	return p, nil
}

func (u *User) reverseProxy(errorLog *log.Logger) (http.Handler, error) {
	target, err := url.Parse(u.cluster.URL)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(u.Config)
	if err != nil {
		return nil, fmt.Errorf("connecting the proxy as %s: %w", u.Name, err)
	}
	return &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      errorLog,
	}, nil
}

// Pass forwards every request.
func (p *Proxy) Pass() { p.Intercept((*Call).Pass) }

// Hang accepts every request and answers none.
func (p *Proxy) Hang() { p.Intercept((*Call).Hang) }

// Fail answers every request with an HTTP status code.
func (p *Proxy) Fail(code int) { p.Intercept(func(c *Call) { c.Fail(code) }) }

// Intercept gives every request to hook, which may be called concurrently.
func (p *Proxy) Intercept(hook func(*Call)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut != nil {
		p.cut()
	}
	p.hook = hook
	p.current, p.cut = context.WithCancel(context.Background())
}

// Stop closes the proxy's port for good.
func (p *Proxy) Stop() {
	p.Fail(http.StatusServiceUnavailable)
	p.server.CloseClientConnections()
	p.server.Close()
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	parser := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	info, err := parser.NewRequestInfo(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	hook, behaviour := p.hook, p.current
	p.mu.Unlock()

	hook(&Call{
		Request: Request{
			Verb: info.Verb, URI: r.RequestURI,
			Group: info.APIGroup, Resource: info.Resource, Subresource: info.Subresource,
			Namespace: info.Namespace, Name: info.Name,
		},
		HTTP: r, Writer: w, upstream: p.upstream, behaviour: behaviour,
	})
}

// Pass forwards the request, and returns when the response has ended.
func (c *Call) Pass() {
	ctx, cancel := context.WithCancel(c.HTTP.Context())
	defer cancel()
	if c.Verb == "watch" {
		defer context.AfterFunc(c.behaviour, cancel)()
	}
	c.upstream.ServeHTTP(c.Writer, c.HTTP.WithContext(ctx))
}

// Hang holds the request until the client gives up or the proxy is switched, and then drops it.
func (c *Call) Hang() {
	select {
	case <-c.HTTP.Context().Done():
	case <-c.behaviour.Done():
	}
	panic(http.ErrAbortHandler)
}

// Fail answers with the Status object that an API server would send for an HTTP status code.
func (c *Call) Fail(code int) {
	resource := schema.GroupResource{Group: c.Group, Resource: c.Resource}
	status := apierrors.NewGenericServerResponse(code, c.HTTP.Method, resource, c.Name, "refused by the proxy", 0, false).Status()
	if code == http.StatusForbidden {
		// This is how the server's authorizer words it, unlike admission.
		status = apierrors.NewForbidden(resource, c.Name, fmt.Errorf("User %q cannot %s it: refused by the proxy", "unknown", c.Verb)).Status()
	}
	status.APIVersion, status.Kind = "v1", "Status"
	c.Writer.Header().Set("Content-Type", "application/json")
	c.Writer.WriteHeader(code)
	_ = json.NewEncoder(c.Writer).Encode(status) // It fails only if the client has gone.
}
