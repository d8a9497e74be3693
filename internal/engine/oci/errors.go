package oci

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/bespoke-agent/bespoke/internal/engine"
)

// The errors of the library and of net/http quote URLs, which may be signed, and bodies. A message reaches the hub, so
// each is written here, and takes no more from the other side than a host and a status code.

func permanent(format string, args ...any) error {
	return &engine.Error{Message: fmt.Sprintf(format, args...)}
}

func temporary(format string, args ...any) error {
	return &engine.Error{Message: fmt.Sprintf(format, args...), Temporary: true}
}

func statusFault(status int, format string, args ...any) error {
	passes := status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
	return &engine.Error{Message: fmt.Sprintf(format, args...), Temporary: passes}
}

func statusName(status int) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
}

// failure says what was being done to which image. It returns nil for nil.
func failure(verb, image string, err error) error {
	if err == nil {
		return nil
	}
	// A reference that doesn't parse may start with a user and a password.
	if at := strings.LastIndex(image[:strings.LastIndex(image, "/")+1], "@"); at >= 0 {
		image = "…" + image[at:]
	}
	known, is := errors.AsType[*engine.Error](err)
	return &engine.Error{Message: fmt.Sprintf("%s %s: %v", verb, image, err), Temporary: is && known.Temporary}
}

func isExplained(err error) bool {
	_, is := errors.AsType[*engine.Error](err)
	return is
}

// explain rewords an error of the library. Those of its own checks have no type, so the caller says what they mean.
func (s *session) explain(err error, otherwise string) error {
	if s.ctx.Err() != nil {
		if cause := context.Cause(s.ctx); isExplained(cause) {
			return cause
		}
		return temporary("it was stopped before it was done")
	}
	if refusal, is := errors.AsType[*transport.Error](err); is {
		return s.explainStatus(refusal)
	}
	if known, is := errors.AsType[*engine.Error](err); is {
		return known
	}
	if _, is := errors.AsType[*url.Error](err); is {
		return permanent("the registry redirects to a malformed URL, or to a private address that isn't its own; have it use a host name")
	}
	return permanent("%s", otherwise)
}

func (s *session) explainStatus(refusal *transport.Error) error {
	who, advice := "the registry", "check the registry"
	if refusal.Request != nil {
		who = refusal.Request.URL.Host
	}
	switch status := refusal.StatusCode; {
	case (status == http.StatusUnauthorized || status == http.StatusForbidden) && s.anonymous:
		advice = "there are no credentials for it: " + s.client.LoginAdvice
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		advice = "the credentials are wrong or don't cover this repository: " + s.client.LoginAdvice
	case status == http.StatusNotFound:
		advice = "check the reference, and that the artifact hasn't been deleted"
	case status == http.StatusTooManyRequests:
		advice = "wait, or use credentials with a higher rate limit"
	}
	return statusFault(refusal.StatusCode, "%s answers %s; %s", who, statusName(refusal.StatusCode), advice)
}

// networkFault explains why a request got no answer.
func networkFault(err error, host, caAdvice string) error {
	if known, is := errors.AsType[*engine.Error](err); is {
		return known
	}
	if _, is := errors.AsType[x509.HostnameError](err); is {
		return permanent("the certificate of %s is for another name; use a name that it has", host)
	}
	if invalid, is := errors.AsType[x509.CertificateInvalidError](err); is && invalid.Reason == x509.Expired {
		return permanent("the certificate of %s has expired or isn't valid yet; renew it, or check the clock", host)
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return permanent("the certificate of %s isn't trusted; %s", host, caAdvice)
	}
	if _, is := errors.AsType[tls.RecordHeaderError](err); is {
		return permanent("%s doesn't speak TLS, which is required; give it a certificate", host)
	}
	if fault, is := errors.AsType[*net.OpError](err); is && (fault.Op == "dial" || fault.Op == "proxyconnect") {
		return temporary("can't reach %s (%v); check its name, the network and HTTPS_PROXY", host, fault)
	}
	return temporary("the connection to %s broke before it answered; check the registry", host)
}
