package chart

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"reflect"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/bespoke-agent/bespoke/internal/engine"
)

// helmRecord is the part of Helm's record of a release that says what it deployed.
type helmRecord struct {
	Version int `json:"version"`
	Chart   struct {
		Metadata struct {
			Name    string `json:"name"`
			Version string `json:"version"`
		} `json:"metadata"`
	} `json:"chart"`
	Config map[string]any `json:"config"`
}

// revisionOf returns .Release.Revision, and whether the cluster already runs this chart with these values. A release
// that is taken over unchanged keeps Helm's number, which some charts put in their pod templates.
func revisionOf(request engine.Render, chart *helmchart.Chart, values map[string]any, cluster *cluster) (revision int, unchanged bool, err error) {
	if !request.FirstRender {
		return max(request.Revision, 1), request.Unchanged, nil
	}
	lookup := engine.Lookup{
		APIVersion: "v1", Kind: "Secret", Namespace: request.Release.Namespace,
		LabelSelector: "owner=helm,name=" + request.Release.Name + ",status=deployed",
	}
	list, err := cluster.read(lookup)
	if err != nil && !isForbidden(err) {
		return 0, false, err
	}
	var last helmRecord
	for _, secret := range itemsOf(lookup, list) {
		if record, err := decodeRecord(secret.secretData()["release"]); err == nil && record.Version > last.Version {
			last = record
		}
	}
	sameChart := last.Chart.Metadata.Name == chart.Name() && last.Chart.Metadata.Version == chart.Metadata.Version
	switch {
	case last.Version == 0:
		return max(request.Revision, 1), false, nil
	case sameChart && (len(last.Config)+len(values) == 0 || reflect.DeepEqual(last.Config, values)):
		return last.Version, true, nil
	}
	return last.Version + 1, false, nil
}

// decodeRecord reads the format of Helm's storage driver, whose package would link a SQL client.
func decodeRecord(text string) (record helmRecord, err error) {
	packed, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return record, err
	}
	var content io.Reader = bytes.NewReader(packed)
	if unzipped, err := gzip.NewReader(bytes.NewReader(packed)); err == nil {
		content = io.LimitReader(unzipped, maxExpandedBytes)
	}
	err = json.NewDecoder(content).Decode(&record)
	return record, err
}
