package render

import (
	"fmt"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// chooseReferences returns one manifest for each object: the first of those with the lowest reference
// tier. The others get it as their winner.
func chooseReferences(candidates []*candidate) ([]*candidate, error) {
	type rank struct {
		identity manifest.Key
		tier     int
	}
	peers := make(map[rank]*candidate, len(candidates))
	winners := make(map[manifest.Key]*candidate, len(candidates))
	for _, object := range candidates {
		if object.Err != nil {
			continue
		}
		identity, tier := object.identity(), object.Reference.Tier
		if peer := peers[rank{identity, tier}]; peer != nil && peer.Digest != object.Digest {
			if (peer.Hook == nil) != (object.Hook == nil) {
				return nil, fmt.Errorf("%s is both a hook and an ordinary object; give the hook another name", object.Key)
			}
			return nil, fmt.Errorf("%s differs between %s and %s, which both have reference tier %d; "+
				"put the one that should win in a Bundle with a lower tier", object.Key, peer.source(), object.source(), tier)
		}
		peers[rank{identity, tier}] = object
		if winner := winners[identity]; winner == nil || tier < winner.Reference.Tier {
			winners[identity] = object
		}
	}
	chosen := make([]*candidate, 0, len(winners))
	for _, object := range candidates {
		if object.Err == nil && winners[object.identity()] != object {
			object.winner = winners[object.identity()]
		} else {
			chosen = append(chosen, object)
		}
	}
	if len(chosen) > MaxObjects {
		return nil, errTooManyObjects()
	}
	return chosen, nil
}

// source names the manifest that the object came from.
func (c *candidate) source() string {
	if c.Marks != nil {
		return fmt.Sprintf("%.300s in %s %s", c.Marks.Template, v1alpha1.BundleKind, c.Reference.Name)
	}
	if c.Bundled {
		return v1alpha1.BundleKind + " " + c.Reference.Name
	}
	return fmt.Sprintf("manifest %d", c.Ordinal)
}
