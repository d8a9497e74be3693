package tier

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/wake"
)

// Access says whether a work's executor may apply an object.
type Access int

const (
	// Granted claims count. Every claim of a work without an executor is granted.
	Granted Access = iota
	// Unchecked claims outrank nobody yet, but keep the object from being deleted.
	Unchecked
	// Denied claims don't count at all.
	Denied
)

// Ledger is every work's claims. It is safe for concurrent use.
type Ledger struct {
	dependents *wake.Index

	mu     sync.Mutex
	claims map[manifest.Key][]Claim
	keys   map[string][]manifest.Key

	works    map[string]Revision
	expected uint64
	progress Progress
	// patience is how long after a change a pass waits for it to be rendered.
	patience time.Duration
	// advanced is closed at the next Advance, and waiting are the works that gave up waiting for it.
	advanced chan struct{}
	waiting  map[string]waiter
	// reached is when each of those was told.
	reached map[string]time.Time
}

// NewLedger returns a Ledger that wakes a work when another's claim on one of its objects changes.
func NewLedger(dependents *wake.Index) *Ledger {
	return &Ledger{
		patience: renderPatience, dependents: dependents, claims: map[manifest.Key][]Claim{}, keys: map[string][]manifest.Key{},
		works: map[string]Revision{}, advanced: make(chan struct{}), waiting: map[string]waiter{}, reached: map[string]time.Time{},
	}
}

// Copy returns a Ledger with the same claims, for a copy of the index. Nothing is rendered during one of its passes, so none waits for that.
func (l *Ledger) Copy(dependents *wake.Index) *Ledger {
	l.mu.Lock()
	defer l.mu.Unlock()
	copied := NewLedger(dependents)
	copied.patience = 0
	for key, claims := range l.claims {
		copied.claims[key] = slices.Clone(claims)
	}
	for work, keys := range l.keys {
		copied.keys[work] = slices.Clone(keys)
	}
	return copied
}

// Replace sets all of a work's claims. One that the ledger already has keeps its standing and, if
// the new one is Unchecked, its access. A new one with a standing from before a restart had access then.
func (l *Ledger) Replace(work string, claims map[manifest.Key]Claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range l.keys[work] {
		if _, kept := claims[key]; kept {
			continue
		}
		l.claims[key] = slices.DeleteFunc(l.claims[key], func(c Claim) bool { return c.Work == work })
		if len(l.claims[key]) == 0 {
			delete(l.claims, key)
		}
		l.dependents.Remove(work, wake.Object(key))
		l.dependents.Changed(wake.Object(key), work)
	}
	for key, claim := range claims {
		old := l.find(key, work)
		if old == nil {
			if claim.Access == Unchecked && claim.Was != "" {
				claim.Access = Granted
			}
			l.claims[key] = append(l.claims[key], claim)
			l.dependents.Add(work, wake.Object(key))
			l.dependents.Changed(wake.Object(key), work)
			continue
		}
		claim.Was, claim.settled = old.Was, old.settled
		claim.Waiting = claim.Waiting && (old.Waiting || old.Frozen || old.Digest != claim.Digest || old.Tier != claim.Tier)
		if claim.RunningTier = old.Tier; old.Waiting {
			claim.RunningTier = old.RunningTier
		}
		if !claim.Waiting {
			claim.RunningTier = 0
		}
		if claim.Access == Unchecked {
			claim.Access = old.Access
		}
		if !reflect.DeepEqual(*old, claim) {
			*old = claim
			l.dependents.Changed(wake.Object(key), work)
		}
	}
	l.keys[work] = slices.AppendSeq(make([]manifest.Key, 0, len(claims)), maps.Keys(claims))
	if len(claims) == 0 {
		delete(l.keys, work)
	}
}

// Freeze marks all of a work's claims as Frozen, and adds those of the given ones that it lacks.
func (l *Ledger) Freeze(work string, more map[manifest.Key]Claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range l.keys[work] {
		l.find(key, work).Frozen = true
	}
	for key, claim := range more {
		if l.find(key, work) == nil {
			l.claims[key], l.keys[work] = append(l.claims[key], claim), append(l.keys[work], key)
			l.dependents.Add(work, wake.Object(key))
		}
	}
}

// SetAccess records the result of an executor check.
func (l *Ledger) SetAccess(work string, key manifest.Key, access Access) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if claim := l.find(key, work); claim != nil && claim.Access != access {
		claim.Access, claim.Was = access, ""
		l.dependents.Changed(wake.Object(key), work)
	}
}

// Inherit gives a claim that has never been settled the part that the work's predecessor had, at that one's tier.
func (l *Ledger) Inherit(work string, key manifest.Key, standing Standing, tier int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if claim := l.find(key, work); claim != nil && claim.Waiting && claim.Was == "" && claim.Access != Denied {
		claim.Was, claim.RunningTier, claim.Access = standing, tier, Granted
	}
}

// SetWaiting records whether a work's revision has yet to reach an object.
func (l *Ledger) SetWaiting(work string, key manifest.Key, waiting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if claim := l.find(key, work); claim != nil && claim.Waiting != waiting {
		claim.Waiting, claim.RunningTier = waiting, 0
		l.dependents.Changed(wake.Object(key), work)
	}
}

// Contested reports whether more than one work claims an object.
func (l *Ledger) Contested(key manifest.Key) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.claims[key]) > 1
}

// WouldLose names the work that would win an object, if a work that has reached it would have no part in it.
func (l *Ledger) WouldLose(work string, key manifest.Key, live Content) (winner string, loses bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	claims := slices.Clone(l.claims[key])
	for i := range claims {
		if claims[i].Work == work {
			claims[i].Waiting, claims[i].Access = false, Granted
		}
	}
	settlement := settleWith(claims, live)
	return settlement.Winner.Work, settlement.Standings[work].Lost()
}

// Applier returns another work that lists an object as an ordinary one, or as a hook that it wrote.
func (l *Ledger) Applier(key manifest.Key, except, writer string) (work string, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, claim := range l.claims[key] {
		if claim.Access != Denied && claim.Work != except && (!claim.Hook || claim.Work == writer) {
			return claim.Work, true
		}
	}
	return "", false
}

// Denied reports whether a work's executor was refused the object.
func (l *Ledger) Denied(work string, key manifest.Key) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	claim := l.find(key, work)
	return claim != nil && claim.Access == Denied
}

// Standing tells a work's standing for an object without changing anybody's. It is empty if the work
// has no claim that counts.
func (l *Ledger) Standing(work string, key manifest.Key) Standing {
	l.mu.Lock()
	defer l.mu.Unlock()
	if claim := l.find(key, work); claim != nil && claim.Was != "" {
		return claim.Was
	}
	return l.settle(key, Content{}).Standings[work]
}

// Content is what work agents have written to an object, in the terms of a Claim.
type Content struct {
	Absent bool
	Digest string
	Keys   map[string]string
}

// Settle decides who wins an object now. The settlement is empty if no claim counts.
func (l *Ledger) Settle(key manifest.Key, live Content) Settlement {
	l.mu.Lock()
	defer l.mu.Unlock()
	settlement := l.settle(key, live)
	for i := range l.claims[key] {
		claim := &l.claims[key][i]
		claim.Was, claim.settled = settlement.Standings[claim.Work], claim.Digest
	}
	return settlement
}

// Moves reports whether settling now would change a claim's standing, or make a new claim lose.
func (l *Ledger) Moves(key manifest.Key, live Content) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	standings := l.settle(key, live).Standings
	return slices.ContainsFunc(l.claims[key], func(claim Claim) bool {
		now := standings[claim.Work]
		return now != claim.Was && (claim.Was != "" || now.Lost())
	})
}

func (l *Ledger) settle(key manifest.Key, live Content) Settlement {
	return settleWith(slices.Clone(l.claims[key]), live)
}

// settleWith changes the claims that it is given.
func settleWith(claims []Claim, live Content) Settlement {
	for i := range claims {
		if claim := &claims[i]; claim.Waiting {
			claim.Frozen, claim.Listed, claim.Tier = true, !claim.Was.hasPart(), cmp.Or(claim.RunningTier, claim.Tier)
		}
	}
	// A frozen claim on a Namespace stands for the keys that no other part in it accounts for.
	unaccounted, shared := maps.Clone(live.Keys), ""
	for _, claim := range claims {
		if !claim.Frozen && claim.Was.hasPart() {
			maps.DeleteFunc(unaccounted, func(path, _ string) bool { _, stated := claim.Keys[path]; return stated })
		}
		// What a deleted object had is known only from the works that shared it.
		if live.Absent && !claim.Frozen && (claim.Was == Wins || claim.Was == Shares) {
			shared = cmp.Or(shared, claim.settled, claim.Digest)
		}
	}
	counted := claims[:0]
	for _, claim := range claims {
		if claim.Frozen && (claim.Was == Wins || claim.Was == Shares) {
			claim.Digest = cmp.Or(live.Digest, claim.Digest, shared)
		}
		if claim.Frozen && claim.Was.hasPart() {
			claim.Keys = unaccounted
		}
		if claim.Access == Granted && !claim.Listed {
			counted = append(counted, claim)
		}
	}
	if len(counted) == 0 {
		return Settlement{}
	}
	return Settle(counted)
}

// Claimant returns a work that claims an object which another releases, or may turn out to. The releasing
// work's own claim counts too, unless it is Frozen and so only a record of the past.
func (l *Ledger) Claimant(key manifest.Key, releasing string) (work string, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.claimant(key, releasing)
}

// Heir returns the claim that a released object passes to: its winner's or, without one, that of a held
// work which lists it.
func (l *Ledger) Heir(key manifest.Key, live Content) (heir Claim, found bool) {
	if winner := l.Settle(key, live).Winner; winner.Work != "" {
		return winner, true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	listed := slices.DeleteFunc(slices.Clone(l.claims[key]), func(c Claim) bool { return !c.Listed && !c.Waiting || c.Access != Granted })
	if len(listed) == 0 {
		return Claim{}, false
	}
	return slices.MinFunc(listed, precedence), true
}

// ClaimInside returns an object with a Claimant that deleting a Namespace or CRD would destroy.
func (l *Ledger) ClaimInside(container manifest.Key, releasing string) (inside manifest.Key, work string, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.claims {
		if !container.Contains(key) || found && key.Compare(inside) > 0 {
			continue
		}
		if claimant, claimed := l.claimant(key, releasing); claimed && slices.ContainsFunc(l.claims[key], func(c Claim) bool { return !c.Deleting }) {
			inside, work, found = key, claimant, true
		}
	}
	return inside, work, found
}

func (l *Ledger) claimant(key manifest.Key, releasing string) (string, bool) {
	for _, claim := range l.claims[key] {
		if claim.Access != Denied && (claim.Work != releasing || !claim.Frozen) {
			return claim.Work, true
		}
	}
	return "", false
}

func (l *Ledger) find(key manifest.Key, work string) *Claim {
	for i := range l.claims[key] {
		if l.claims[key][i].Work == work {
			return &l.claims[key][i]
		}
	}
	return nil
}
