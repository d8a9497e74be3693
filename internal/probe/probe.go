// Package probe finds out what health can't tell from an object alone. It reads from the
// spoke on demand, and caches nothing.
package probe

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	storageclient "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/health/kinds"
)

const (
	// timeout keeps a slow server from holding up the work's status.
	timeout  = 10 * time.Second
	pageSize = 100
)

// Prober runs probes. It is safe for concurrent use.
type Prober struct {
	core    coreclient.CoreV1Interface
	apps    appsclient.AppsV1Interface
	storage storageclient.StorageV1Interface
}

// New returns a Prober for the spoke.
func New(config *rest.Config) (*Prober, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to the spoke: %w", err)
	}
	core, coreErr := coreclient.NewForConfigAndClient(config, client)
	apps, appsErr := appsclient.NewForConfigAndClient(config, client)
	storage, storageErr := storageclient.NewForConfigAndClient(config, client)
	if err := errors.Join(coreErr, appsErr, storageErr); err != nil {
		return nil, fmt.Errorf("connecting to the spoke: %w", err)
	}
	return &Prober{core: core, apps: apps, storage: storage}, nil
}

// Probe runs one probe. An error is part of the result.
func (p *Prober) Probe(ctx context.Context, request health.ProbeRequest, now time.Time) health.ProbeResult {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result := request.NewResult(now)
	if request.Key.Is("persistentvolumeclaims") {
		result.AwaitsConsumer, result.Err = p.awaitsConsumer(ctx, request.Live)
		return result
	}
	if err := p.surveyPods(ctx, request.Live, &result); err != nil {
		result = request.NewResult(now)
		result.Err = fmt.Errorf("its pods can't be read: %w", err)
	}
	return result
}

func (p *Prober) awaitsConsumer(ctx context.Context, claim *unstructured.Unstructured) (bool, error) {
	class, classErr := p.storage.StorageClasses().Get(ctx, kinds.StorageClass(claim), metav1.GetOptions{})
	if classErr == nil {
		return class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer, nil
	}

	// OCM's agent may not read StorageClasses, but the volume controller keeps saying why a claim waits.
	waits := false
	options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("involvedObject.uid", string(claim.GetUID())).String()}
	err := eachPage(ctx, p.core.Events(claim.GetNamespace()).List, options, func(page *corev1.EventList) {
		for i := range page.Items {
			waits = waits || page.Items[i].Reason == "WaitForFirstConsumer" || page.Items[i].Reason == "WaitForPodScheduled"
		}
	})
	switch {
	case waits:
		return true, nil
	case err != nil:
		return false, fmt.Errorf("neither its storage class nor its events can be read: %w", err)
	}
	return false, fmt.Errorf("no event says that it waits for a consumer, and its storage class can't be read: %w", classErr)
}

// eachPage lists without holding more than one page.
func eachPage[L metav1.ListInterface](ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error),
	options metav1.ListOptions, visit func(L),
) error {
	options.Limit = pageSize
	for {
		page, err := list(ctx, options)
		if err != nil {
			return err
		}
		visit(page)
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return nil
		}
	}
}
