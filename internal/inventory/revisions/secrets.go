package revisions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/bespoke-agent/bespoke/internal/kube"
)

// errDamaged reports a revision whose Secrets are missing, or don't have what was written.
var errDamaged = errors.New("the stored revision is damaged")

// secrets sends the store's requests.
type secrets struct {
	api     kube.Collection
	encoder *encoder
}

// accountNamespace returns the namespace of the service account that the client acts as, or "" if it is none.
func accountNamespace(ctx context.Context, client *kube.Client) (string, error) {
	review := authenticationv1.SelfSubjectReview{TypeMeta: metav1.TypeMeta{APIVersion: authenticationv1.SchemeGroupVersion.String(), Kind: "SelfSubjectReview"}}
	err := client.Collection(authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews"), "").Create(&review).Into(ctx, &review)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return "", fmt.Errorf("ask the cluster who the agent is: %w", err)
	}
	namespace, _, _ := serviceaccount.SplitUsername(review.Status.UserInfo.Username) // another user has no namespace
	return namespace, nil
}

// list reads the metadata of all the store's Secrets.
func (s secrets) list(ctx context.Context) (map[types.UID]*slots, error) {
	index := map[types.UID]*slots{}
	for secret, err := range kube.Items[metav1.PartialObjectMetadata](ctx, s.api, kube.ListOptions{LabelSelector: OwnerLabel, MetadataOnly: true}) {
		if err != nil {
			return nil, err
		}
		owner := types.UID(secret.Labels[OwnerLabel])
		if index[owner] == nil {
			index[owner] = &slots{}
		}
		index[owner].add(owner, &secret)
	}
	for owner, found := range index {
		found.dropIncomplete(owner)
	}
	return index, nil
}

// write makes an entry the last applied revision. It records in the slots what it has done, also if it fails.
func (s secrets) write(ctx context.Context, into *slots, entry Entry) error {
	owner := entry.Owner.UID
	index, next, stored := into.place(entry.ID, entry.Healthy)
	if stored {
		patch := map[string]map[string]map[string]string{"metadata": {"annotations": next.annotations()}}
		switch _, err := s.api.Patch(slotName(owner, index), types.MergePatchType, patch).MetadataOnly().Do(ctx); {
		case err == nil:
			into.slot[index] = next
			return s.deleteObsolete(ctx, into, owner)
		case !kube.Gone(err):
			return err
		}
		into.slot[index] = slot{}
	}
	data, err := s.encoder.encode(entry.Revision())
	if err != nil {
		return err
	}
	parts := slices.Collect(slices.Chunk(data, partSize))
	next.checksum, next.parts = checksumOf(data), len(parts)
	for i, name := range slices.Backward(next.secretNames(owner, index)) {
		secret := &corev1.Secret{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, Type: secretType, Data: map[string][]byte{dataKey: parts[i]},
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{OwnerLabel: string(owner)}, Annotations: map[string]string{workKey: entry.Work},
				OwnerReferences: []metav1.OwnerReference{entry.Owner},
			},
		}
		exists := slices.Contains(into.parts, name)
		if i == 0 {
			maps.Copy(secret.Annotations, next.annotations())
			exists = into.slot[index].exists
		}
		if err := s.put(ctx, secret, exists); err != nil {
			// After a refusal, as by a quota, the parts so far would only take up room. A lost reply may hide a success.
			if apierrors.IsForbidden(err) {
				_ = s.deleteObsolete(ctx, into, owner) // the next write tries again
			}
			return err
		}
		if i > 0 && !exists {
			into.parts = append(into.parts, name)
		}
	}
	into.slot[index] = next
	return s.deleteObsolete(ctx, into, owner)
}

// put takes one request, unless the Secret has come or gone unseen.
func (s secrets) put(ctx context.Context, secret *corev1.Secret, exists bool) (err error) {
	for range 2 {
		request := s.api.Create(secret)
		if exists {
			request = s.api.Update(secret.Name, secret)
		}
		if _, err = request.WithoutWarnings().MetadataOnly().Do(ctx); !apierrors.IsAlreadyExists(err) && (!exists || !kube.Gone(err)) {
			break
		}
		exists = !exists
	}
	return err
}

func (s secrets) deleteObsolete(ctx context.Context, from *slots, owner types.UID) error {
	for _, name := range from.obsolete(owner) {
		if _, err := s.api.DeleteByName(name).Do(ctx); err != nil && !kube.Gone(err) {
			return err
		}
		from.parts = slices.DeleteFunc(from.parts, func(part string) bool { return part == name })
	}
	return nil
}

// read goes by the slot's Secret as it is now, since a write whose reply was lost may have replaced it.
func (s secrets) read(ctx context.Context, owner types.UID, index int) (*Revision, error) {
	first, err := s.get(ctx, slotName(owner, index))
	if err != nil {
		return nil, err
	}
	found, data := slotOf(first), first.Data[dataKey]
	for _, name := range found.secretNames(owner, index)[1:] {
		part, err := s.get(ctx, name)
		if err != nil {
			return nil, err
		}
		data = append(data, part.Data[dataKey]...)
	}
	if checksumOf(data) != found.checksum {
		return nil, fmt.Errorf("%w: the checksum of Secret %s is wrong", errDamaged, first.Name)
	}
	revision, err := decode(data)
	if err != nil || revision.ID != found.id {
		// The decoder's message could quote the revision.
		return nil, fmt.Errorf("%w: Secret %s can't be decoded", errDamaged, first.Name)
	}
	return revision, nil
}

func (s secrets) get(ctx context.Context, name string) (*corev1.Secret, error) {
	raw, err := s.api.Get(name).Do(ctx)
	if kube.Gone(err) {
		return nil, fmt.Errorf("%w: Secret %s is missing", errDamaged, name)
	}
	secret := &corev1.Secret{}
	if err == nil {
		err = json.Unmarshal(raw, secret)
	}
	return secret, err
}
