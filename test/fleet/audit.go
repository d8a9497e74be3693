package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/authentication/user"
)

// auditPolicy leaves out the administrator, and so the control plane's own chatter.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, userGroups: ["system:masters"]}
- {level: Metadata}
`

// Request is one request to an API server.
type Request struct {
	// Verb is as in RBAC: get, list, watch, create, update, patch, delete or deletecollection.
	Verb string
	// Resource is empty for a request that is not about one, such as discovery.
	Group, Resource, Subresource string
	Namespace, Name              string
	// URI is the path and the query.
	URI string
	// Code is the response's status, and Credential identifies the client certificate. Both come
	// from the audit log only.
	Code       int
	Credential string
}

// IsWrite reports whether the request asks for a change.
func (r Request) IsWrite() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb)
}

// String is the request on one line, for failure messages.
func (r Request) String() string {
	if r.Resource == "" {
		return r.Verb + " " + r.URI
	}
	return strings.TrimSpace(r.Verb + " " + path.Join(r.Resource, r.Subresource) + " " + path.Join(r.Namespace, r.Name))
}

func (c *Cluster) auditLog() string { return filepath.Join(c.dir, "audit.log") }

// Requests returns every request that the user has made, oldest first. A watch appears once, when
// it opens. The list only grows, so an earlier length marks where a later list's news begins.
func (u *User) Requests() ([]Request, error) {
	log, err := os.ReadFile(u.cluster.auditLog())
	if err != nil {
		return nil, fmt.Errorf("reading the audit log of %s: %w", u.cluster.Name, err)
	}
	// Tests poll this, so only lines that could be the user's are decoded.
	name, err := json.Marshal(u.Name)
	if err != nil {
		return nil, err
	}
	var requests []Request
	seen := map[string]bool{}
	for line := range bytes.Lines(log) {
		stillBeingWritten := !bytes.HasSuffix(line, []byte("\n"))
		if stillBeingWritten || !bytes.Contains(line, name) {
			continue
		}
		var event auditv1.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, fmt.Errorf("decoding the audit log of %s: %w", u.cluster.Name, err)
		}
		if id := string(event.AuditID); event.User.Username == u.Name && !seen[id] {
			seen[id] = true
			requests = append(requests, auditedRequest(&event))
		}
	}
	return requests, nil
}

func auditedRequest(event *auditv1.Event) Request {
	r := Request{
		Verb:       event.Verb,
		URI:        event.RequestURI,
		Credential: strings.Join(event.User.Extra[user.CredentialIDKey], ","),
	}
	if ref := event.ObjectRef; ref != nil {
		r.Group, r.Resource, r.Subresource = ref.APIGroup, ref.Resource, ref.Subresource
		r.Namespace, r.Name = ref.Namespace, ref.Name
	}
	if event.ResponseStatus != nil {
		r.Code = int(event.ResponseStatus.Code)
	}
	return r
}
