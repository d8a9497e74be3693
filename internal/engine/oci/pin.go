package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// Pin returns a chart's reference with its digest. As with helm, the version is a tag or a range, and without one or
// a tag in the reference, the highest that is no prerelease is taken.
func (c Client) Pin(ctx context.Context, image, version string) (string, error) {
	pinned, err := c.pin(ctx, image, version)
	return pinned, failure("find", image, err)
}

func (c Client) pin(ctx context.Context, image, version string) (string, error) {
	ref, err := parseReference(image)
	switch {
	case err != nil:
		return "", err
	case version != "" && (ref.tag != "" || ref.digest != "") && ref.tag != versionTag(version):
		return "", fmt.Errorf("it has a tag or digest, and the version %s is given too; leave one out", version)
	case ref.digest != "":
		return image, nil
	}
	s, err := c.connect(ctx, ref, transport.PullScope)
	if err != nil {
		return "", err
	}
	defer s.close()
	tag := ref.tag
	if _, err := semver.StrictNewVersion(version); err == nil {
		// An exact version needs no right to list tags.
		tag = versionTag(version)
	}
	if tag == "" {
		tags, err := remote.List(ref.repository, s.options...)
		if err != nil {
			return "", s.explain(err, "the registry's list of tags is malformed; give an exact version")
		}
		if tag, err = chooseTag(tags, version); err != nil {
			return "", err
		}
	}
	got, err := remote.Get(ref.repository.Tag(tag), s.options...)
	if err != nil {
		return "", s.explain(err, "its manifest can't be read; check the registry")
	}
	return ref.pinned(tag, digestOf(got.Manifest).String()), nil
}

// versionTag follows Helm, since a tag can't have a plus sign.
func versionTag(version string) string { return strings.ReplaceAll(version, "+", "_") }

func chooseTag(tags []string, version string) (string, error) {
	if slices.Contains(tags, versionTag(version)) {
		return versionTag(version), nil
	}
	wanted, err := semver.NewConstraint(cmp.Or(version, "*"))
	if err != nil {
		return "", fmt.Errorf("%q is neither one of its tags nor a range of versions", version)
	}
	var best *semver.Version
	for _, tag := range tags {
		// A lax reading would take a tag of digits alone, such as a date, for the highest version.
		text := strings.ReplaceAll(tag, "_", "+")
		if _, err := semver.StrictNewVersion(strings.TrimPrefix(text, "v")); err != nil {
			continue
		}
		if candidate, err := semver.NewVersion(text); err == nil && wanted.Check(candidate) && (best == nil || candidate.GreaterThan(best)) {
			best = candidate
		}
	}
	switch {
	case best != nil:
		return versionTag(best.Original()), nil
	case version == "":
		return "", errors.New("none of its tags is a released version; name one")
	}
	return "", fmt.Errorf("none of its tags fits the version %s", version)
}

// pinned keeps the tag, which tells a reader the version. A pull ignores it.
func (r reference) pinned(tag, digest string) string {
	if tag == "" {
		return r.written + "@" + digest
	}
	return r.written + ":" + tag + "@" + digest
}
