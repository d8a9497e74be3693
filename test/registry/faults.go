package registry

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
)

// Fault is a way in which a registry misbehaves.
type Fault int32

// The faults.
const (
	// None is a registry that works.
	None Fault = iota
	// Down drops each connection without an answer.
	Down
	// Hang accepts each request and never answers it.
	Hang
	// TooManyRequests answers 429.
	TooManyRequests
	// Unavailable answers 503.
	Unavailable
	// Truncate sends half of a layer and drops the connection.
	Truncate
	// Stall sends half of a layer and then nothing.
	Stall
	// Corrupt changes a byte of each layer.
	Corrupt
	// Redirect has layers fetched from another port, by a signed URL. Pulls should succeed.
	Redirect
	// RedirectToHTTP is Redirect to a URL without TLS.
	RedirectToHTTP
)

// Private is in the body of each refusal and in each signed URL. No message should repeat it.
const Private = "not-for-the-hub"

// SetFault takes effect with the next request.
func (r *Registry) SetFault(fault Fault) { r.fault.Store(int32(fault)) }

// refuses handles a request if the fault affects all of them.
func (f Fault) refuses(w http.ResponseWriter, request *http.Request) bool {
	switch f {
	case Down:
		panic(http.ErrAbortHandler)
	case Hang:
		<-request.Context().Done()
	case TooManyRequests:
		http.Error(w, Private, http.StatusTooManyRequests)
	case Unavailable:
		http.Error(w, Private, http.StatusServiceUnavailable)
	default:
		return false
	}
	return true
}

func (r *Registry) serveContent(w http.ResponseWriter, request *http.Request, fault Fault) {
	if request.Method != http.MethodGet || !strings.Contains(request.URL.Path, "/blobs/") {
		fault = None
	}
	signed := r.storageHost + request.URL.Path + "?signature=" + Private
	switch fault {
	case Redirect:
		http.Redirect(w, request, "https://"+signed, http.StatusTemporaryRedirect)
	case RedirectToHTTP:
		http.Redirect(w, request, "http://"+signed, http.StatusTemporaryRedirect)
	case Truncate, Stall, Corrupt:
		r.serveDamaged(w, request, fault)
	default:
		r.content.ServeHTTP(w, request)
	}
}

func (r *Registry) serveDamaged(w http.ResponseWriter, request *http.Request, fault Fault) {
	whole := httptest.NewRecorder()
	r.content.ServeHTTP(whole, request)
	maps.Copy(w.Header(), whole.Header())
	w.WriteHeader(whole.Code)
	body := whole.Body.Bytes()
	if fault == Corrupt {
		body[len(body)/2]++
		_, _ = w.Write(body)
		return
	}
	_, _ = w.Write(body[:len(body)/2])
	_ = http.NewResponseController(w).Flush()
	if fault == Stall {
		<-request.Context().Done()
	}
	panic(http.ErrAbortHandler)
}
