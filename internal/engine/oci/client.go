// Package oci pulls, pushes and unpacks the artifacts that Bundles name.
package oci

import (
	"context"
	"io"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// StallTimeout is how long a registry may neither send nor take anything.
const StallTimeout = 30 * time.Second

// Client talks to registries, over TLS only.
type Client struct {
	// Logins finds the credentials for a repository.
	Logins authn.Keychain
	// CA is PEM that is trusted besides the system's roots. It may be empty.
	CA           []byte
	StallTimeout time.Duration
	// LoginAdvice and CAAdvice end the messages about refused credentials and an unknown certificate.
	LoginAdvice, CAAdvice string
	// Progress, unless it is nil, is told how many bytes of a layer have been transferred.
	Progress func(done, total int64)
}

// session is a client that is logged in to one repository.
type session struct {
	client  Client
	ctx     context.Context
	options []remote.Option
	// anonymous says that no credentials were found.
	anonymous bool
	close     func()
}

func (c Client) connect(ctx context.Context, ref reference, scope string) (*session, error) {
	login, err := ref.login(ctx, c.Logins)
	if err != nil {
		return nil, err
	}
	network, err := newNetwork(c.CA)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(c.StallTimeout, func() {
		cancel(temporary("the registry has been silent for %v; check it, and the network or proxy on the way", c.StallTimeout))
	})
	s := &session{client: c, ctx: ctx, anonymous: login == authn.Anonymous, close: func() {
		watchdog.Stop()
		cancel(nil)
		network.CloseIdleConnections()
	}}
	guarded := &guard{network: network, login: login, caAdvice: c.CAAdvice, progressed: func() { watchdog.Reset(c.StallTimeout) }}
	authorized, err := transport.NewWithContext(ctx, ref.repository.Registry, guarded, guarded, []string{ref.repository.Scope(scope)})
	if err != nil {
		defer s.close()
		return nil, s.explain(err, "its token service gave no token, or isn't allowed: it needs TLS, and a private address must be the registry's own")
	}
	// The library adds no retries of its own to a transport that is logged in, except around an upload.
	s.options = []remote.Option{remote.WithContext(ctx), remote.WithTransport(authorized), remote.WithRetryBackoff(remote.Backoff{Steps: 1})}
	return s, nil
}

// metered reports the progress of reading a layer.
func (c Client) metered(from io.Reader, total int64) io.Reader {
	if c.Progress == nil {
		return from
	}
	var done int64
	return readerFunc(func(data []byte) (int, error) {
		n, err := from.Read(data)
		done += int64(n)
		c.Progress(done, total)
		return n, err
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(data []byte) (int, error) { return f(data) }
