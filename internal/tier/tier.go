// Package tier decides which work wins an object that several works claim. Settle is pure, and the Ledger
// keeps every work's claims for it.
package tier

import (
	"cmp"
	"maps"
	"slices"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"
)

// Standing is a claim's place in a settlement.
type Standing string

const (
	// Wins writes the object and its tracking annotations.
	Wins Standing = "holds"
	// Coexists applies its own fields, server-side, beside the winner's.
	Coexists Standing = "coexists"
	// Shares owns the object without writing it: the winner writes the same content.
	Shares Standing = "shares"
	// Merges is a claim on a Namespace whose keys the winner writes along with its own.
	Merges Standing = "merges"
	// Yields is a CreateOnly claim that owns the object and leaves its content to the winner.
	Yields Standing = "yields"
	// Outranked lost to a lower tier.
	Outranked Standing = "outranked"
	// Tied lost to other content at the same tier.
	Tied Standing = "tied"
)

// Lost reports whether the claim has no part in the object.
func (s Standing) Lost() bool { return s == Outranked || s == Tied }

func (s Standing) hasPart() bool { return s != "" && !s.Lost() }

// Claim is one work's wish for one object.
type Claim struct {
	Work string
	Tier int
	// Digest stands for the content. Empty means unknown, which equals nothing.
	Digest   string
	Strategy workv1.UpdateStrategyType
	// Manager is the field manager of a ServerSideApply claim.
	Manager string
	// Keys are the values that a claim on a Namespace states, by path. Other kinds have nil.
	Keys map[string]string

	// Was is the claim's standing in the last settlement, if it had one.
	Was Standing
	// Created and Name break a tie that has no winner. Name is the work's, or its ManifestWorkReplicaSet's.
	Created time.Time
	Name    string
	// Vanished claims are those of a work that is missing from the hub without having been deleted.
	// They outrank higher tiers, in case it comes back, but never win a tie against its replacement.
	Vanished bool
	// Deleting is set on a Vanished claim whose work was deleted, while it isn't known whether the cluster was away.
	Deleting bool
	// Frozen claims are those of a work that writes nothing for now. If such a work had a part in the
	// object, its content is whatever the object has.
	Frozen bool
	// Listed claims are on objects that a held work names and has yet to apply. They take no part in a
	// settlement, and only keep the object from being deleted.
	Listed bool
	// Hook is set on a Listed claim whose object is a hook.
	Hook bool
	// Waiting claims are on objects that their work's revision has yet to reach. Such a claim is Frozen if it
	// had a part in the object, and otherwise Listed.
	Waiting bool
	// RunningTier is the tier that a Waiting claim counts with, if it is set: that of the revision which the object has.
	RunningTier int
	// Inherits says that a work which releases the object may make this one its owner. A work that
	// orphans it doesn't want that, and one with an executor must first be allowed to delete it.
	Inherits bool
	Access   Access

	// settled is the Digest that the ledger last settled the claim with.
	settled string
}

// Settlement says who has which part in an object.
type Settlement struct {
	Winner Claim
	// Rivals are the other claims, in order of precedence.
	Rivals []Claim
	// Standings has every claim's standing, by work.
	Standings map[string]Standing
}

// Repairer returns the claim that repairs the object while its winner writes nothing: the first that shares it.
func (s Settlement) Repairer() (Claim, bool) {
	i := slices.IndexFunc(s.Rivals, func(c Claim) bool { return s.Standings[c.Work] == Shares && !c.Frozen })
	if !s.Winner.Frozen || i < 0 {
		return Claim{}, false
	}
	return s.Rivals[i], true
}

// Settle decides between the claims on one object, of which there must be at least one. The result
// doesn't depend on their order.
func Settle(claims []Claim) Settlement {
	ranked := slices.SortedFunc(slices.Values(claims), precedence)
	winner := ranked[0]
	standings := map[string]Standing{winner.Work: Wins}
	writers := []Claim{winner}
	keys := maps.Clone(winner.Keys)
	for _, claim := range ranked[1:] {
		lowest := claim.Tier == winner.Tier
		switch {
		case lowest && coexists(claim, writers):
			standings[claim.Work] = Coexists
			writers = append(writers, claim)
		case sameContent(claim, winner):
			standings[claim.Work] = Shares
		case !lowest:
			standings[claim.Work] = Outranked
		case createOnly(claim) && !createOnly(winner):
			standings[claim.Work] = Yields
		case merges(claim.Keys, keys):
			standings[claim.Work] = Merges
			maps.Copy(keys, claim.Keys)
		default:
			standings[claim.Work] = Tied
		}
	}
	// A winner that writes nothing can't write the keys of those that merge with it, so one of them does.
	if i := slices.IndexFunc(ranked, func(c Claim) bool { return standings[c.Work] == Merges && !c.Frozen }); winner.Frozen && i > 0 {
		ranked[0], ranked[i] = ranked[i], winner
		standings[winner.Work], standings[ranked[0].Work] = Merges, Wins
	}
	return Settlement{Winner: ranked[0], Rivals: ranked[1:], Standings: standings}
}

func precedence(a, b Claim) int {
	return cmp.Or(
		cmp.Compare(a.Tier, b.Tier),
		lastIf(a.Vanished, b.Vanished),
		lastIf(createOnly(a), createOnly(b)),
		lastIf(a.Was != Wins, b.Was != Wins),
		lastIf(!a.Was.hasPart(), !b.Was.hasPart()),
		a.Created.Compare(b.Created),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Work, b.Work),
	)
}

func lastIf(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func createOnly(claim Claim) bool { return claim.Strategy == workv1.UpdateStrategyTypeCreateOnly }

func sameContent(a, b Claim) bool { return a.Digest != "" && a.Digest == b.Digest }

func coexists(claim Claim, writers []Claim) bool {
	return claim.Manager != "" && !slices.ContainsFunc(writers, func(writer Claim) bool {
		return writer.Manager == "" || writer.Manager == claim.Manager
	})
}

func merges(keys, with map[string]string) bool {
	if keys == nil || with == nil {
		return false
	}
	for key, value := range keys {
		if other, stated := with[key]; stated && other != value {
			return false
		}
	}
	return true
}
