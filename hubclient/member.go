package hubclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/credential"
	"github.com/bespoke-agent/bespoke/internal/liveness"
)

// Renewal is what an agent writes to its cluster's lease.
type Renewal struct {
	Holder                          string
	Time                            time.Time
	KubernetesVersion, AgentVersion string
	// CredentialExpires is nil unless the credential's end may need an alert.
	CredentialExpires *time.Time
}

// RenewLease takes one request.
func (h *Hub) RenewLease(ctx context.Context, renewal Renewal) error {
	var patch struct {
		Metadata struct {
			// A nil value removes its annotation.
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			HolderIdentity string           `json:"holderIdentity"`
			RenewTime      metav1.MicroTime `json:"renewTime"`
		} `json:"spec"`
	}
	patch.Spec.HolderIdentity, patch.Spec.RenewTime = renewal.Holder, metav1.NewMicroTime(renewal.Time)
	patch.Metadata.Annotations = map[string]*string{
		v1alpha1.KubernetesVersionKey: &renewal.KubernetesVersion, v1alpha1.AgentVersionKey: &renewal.AgentVersion, v1alpha1.CredentialExpiresKey: nil,
	}
	if renewal.CredentialExpires != nil {
		patch.Metadata.Annotations[v1alpha1.CredentialExpiresKey] = new(renewal.CredentialExpires.UTC().Format(time.RFC3339))
	}
	_, err := h.leasesAPI.Patch(liveness.LeaseName, types.MergePatchType, patch).Param("fieldManager", v1alpha1.AgentAccount).WithoutWarnings().Do(ctx)
	if err != nil {
		return fmt.Errorf("write the lease: %w", err)
	}
	return nil
}

// RequestToken asks for a token of the agent's own service account. The hub may grant less than the lifetime.
func (h *Hub) RequestToken(ctx context.Context, lifetime time.Duration) (credential.Token, error) {
	request := authenticationv1.TokenRequest{
		TypeMeta: metav1.TypeMeta{APIVersion: authenticationv1.SchemeGroupVersion.String(), Kind: "TokenRequest"},
		Spec:     authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))},
	}
	err := h.accountsAPI.CreateSubresource(v1alpha1.AgentAccount, "token", &request).Into(ctx, &request)
	token := credential.ParseToken(request.Status.Token)
	if err == nil && !token.FromJoin(h.clusterName) {
		err = errors.New("the reply has no token of the cluster's service account")
	}
	if err != nil {
		return credential.Token{}, fmt.Errorf("request a token: %w", err)
	}
	return token, nil
}
