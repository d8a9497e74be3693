// Package credential reads the agent's credential for the hub: whose it is, when it ends, and whether that is
// worth an alert. It is pure.
package credential

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// MinLifetime is the least that an API server takes in a request for a token.
const MinLifetime = 10 * time.Minute

// Token is a bearer token with its claims, which are not verified. A token that is no JWT has none.
type Token struct {
	Validity
	// Account is the UID of the token's service account, if it has one.
	Account types.UID

	bearer, subject string
	// bound says that the token ends with a pod, a node or a Secret.
	bound bool
}

// ParseToken reads a token's claims.
func ParseToken(bearer string) Token {
	var claims struct {
		Subject    string `json:"sub"`
		IssuedAt   int64  `json:"iat"`
		Expires    int64  `json:"exp"`
		Kubernetes struct {
			ServiceAccount struct {
				UID types.UID `json:"uid"`
			} `json:"serviceaccount"`
			Pod    *struct{} `json:"pod"`
			Node   *struct{} `json:"node"`
			Secret *struct{} `json:"secret"`
		} `json:"kubernetes.io"`
	}
	parts := strings.Split(bearer, ".")
	if len(parts) != 3 {
		return Token{bearer: bearer}
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return Token{bearer: bearer}
	}
	own := claims.Kubernetes
	token := Token{
		Account: own.ServiceAccount.UID, bearer: bearer, subject: claims.Subject,
		bound: own.Pod != nil || own.Node != nil || own.Secret != nil,
	}
	if claims.Expires > 0 {
		token.Validity = Validity{Issued: time.Unix(claims.IssuedAt, 0), Expires: time.Unix(claims.Expires, 0)}
	}
	return token
}

// Bearer returns the token itself, which must not be logged.
func (t Token) Bearer() string { return t.bearer }

// String keeps the token out of messages.
func (t Token) String() string { return "a token of " + t.subject }

// FromJoin reports whether the token is like those that `kubectl bespoke join` issues for a cluster.
func (t Token) FromJoin(cluster string) bool {
	return t.subject == serviceaccount.MakeUsername(cluster, v1alpha1.AgentAccount) && t.Account != "" && t.Ends() && !t.bound
}

// SameAccount reports whether two tokens are of one service account. One that was made anew under its name is another.
func (t Token) SameAccount(other Token) bool {
	return t.Account != "" && t.Account == other.Account && t.subject == other.subject
}

// Supersedes reports whether the token is to be tried before another. It does if it is of the same account and no
// older, or if only the other has ended.
func (t Token) Supersedes(other Token, now time.Time) bool {
	if !t.SameAccount(other) {
		return false
	}
	if valid := now.Before(t.Expires); valid != now.Before(other.Expires) {
		return valid
	}
	return !t.Issued.Before(other.Issued)
}
