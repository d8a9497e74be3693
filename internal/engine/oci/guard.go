package oci

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/net/http/httpproxy"
)

const maxRedirects = 10

func newNetwork(ca []byte) (*http.Transport, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if len(ca) > 0 && !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New("the CA that was given has no certificate in PEM")
	}
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	return &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots},
		// A layer is gzipped already, and its digest is that of the bytes as they are stored.
		DisableCompression: true,
		ForceAttemptHTTP2:  true,
		Proxy:              func(request *http.Request) (*url.URL, error) { return proxy(request.URL) },
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, request *http.Request, response *http.Response) error {
			if response.StatusCode == http.StatusOK {
				return nil
			}
			return statusFault(response.StatusCode, "the proxy answers %s for %s; check HTTPS_PROXY and NO_PROXY", statusName(response.StatusCode), request.Host)
		},
	}, nil
}

// guard lies between the library and the network, and so sees each step of a redirect and each request for a token.
// The library itself sends the Authorization header only to the host and port that it is for.
type guard struct {
	network    http.RoundTripper
	login      authn.Authenticator
	caAdvice   string
	progressed func()
	// foreignChallenge says that the token service was named by a host that the registry redirected to.
	foreignChallenge atomic.Bool
}

// Authorization withholds the credentials from a token service that the registry itself didn't name.
func (g *guard) Authorization() (*authn.AuthConfig, error) {
	if g.foreignChallenge.Load() {
		return &authn.AuthConfig{}, nil
	}
	return g.login.Authorization()
}

func (g *guard) RoundTrip(request *http.Request) (*http.Response, error) {
	first, redirects := request, 0
	for ; first.Response != nil; redirects++ {
		first = first.Response.Request
	}
	elsewhere := request.URL.Host != first.URL.Host
	if err := checkStep(request, redirects, elsewhere); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	if request.Body != nil && request.Body != http.NoBody {
		request = request.Clone(request.Context())
		request.Body = g.watched(request.Body, request.URL.Host)
	}
	response, err := g.network.RoundTrip(request)
	if err != nil {
		return nil, networkFault(err, request.URL.Host, g.caAdvice)
	}
	g.progressed()
	if elsewhere && first.URL.Path == "/v2/" && response.StatusCode == http.StatusUnauthorized {
		g.foreignChallenge.Store(true)
	}
	response.Body = g.watched(response.Body, request.URL.Host)
	return response, nil
}

func checkStep(request *http.Request, redirects int, elsewhere bool) error {
	switch {
	case request.URL.Scheme != "https" && redirects == 0 && request.URL.Path == "/v2/":
		// The library tries this beside TLS at local and private addresses. The other attempt's error is the one to report.
		return errors.ErrUnsupported
	case request.URL.Scheme != "https":
		return permanent("the registry refers to %s without TLS; have it use https", request.URL.Host)
	case redirects > maxRedirects:
		return permanent("the registry redirects more than %d times; check its settings", maxRedirects)
	case elsewhere && request.Method == http.MethodPost && request.ContentLength != 0:
		// The body of a request for a token has the credentials.
		return permanent("the token service redirects to %s, which may not have the credentials; have the registry name the right one", request.URL.Host)
	}
	return nil
}

// watched counts each read as progress, bounds the body and explains its faults.
func (g *guard) watched(body io.ReadCloser, host string) io.ReadCloser {
	var size int
	return struct {
		io.Reader
		io.Closer
	}{Closer: body, Reader: readerFunc(func(data []byte) (int, error) {
		n, err := body.Read(data)
		g.progressed()
		size += n
		switch {
		case size > MaxLayerBytes:
			return n, permanent("%s sends more than %d MiB in one answer; check the registry", host, MaxLayerBytes>>20)
		case err != nil && !errors.Is(err, io.EOF):
			return n, temporary("the connection to %s broke during a transfer", host)
		}
		return n, err
	})}
}
