package livediff

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// maxResultBytes leaves room for the request beside it, also when the result is quoted.
const maxResultBytes = 256 << 10

// Action is what a change does to an object.
type Action string

// The actions. One object has one, and may be refused besides if a part of its change goes through.
const (
	Refused Action = "refused"
	// Tied objects are another work's, which has the same tier and other content.
	Tied    Action = "tied"
	Deleted Action = "deleted"
	// Recreated objects are deleted and created anew.
	Recreated Action = "recreated"
	// Left objects are given up and labelled, to keep their data. Orphaned ones are given up as their work asks.
	Left     Action = "left"
	Orphaned Action = "orphaned"
	Adopted  Action = "adopted"
	Changed  Action = "changed"
	Created  Action = "created"
	// Hook objects are created for a hook's run.
	Hook Action = "hook"
	// Restarted counts the objects that have Restarts, whatever their action.
	Restarted Action = "restarted"
)

// actions are in the order in which a person should see them.
func actions() []Action {
	return []Action{Refused, Tied, Deleted, Recreated, Restarted, Left, Orphaned, Adopted, Changed, Created, Hook}
}

// Result is what a change would do to one cluster.
type Result struct {
	// Counts includes the objects that were cut.
	Counts  map[Action]int `json:"counts,omitempty"`
	Objects []Object       `json:"objects,omitempty"`
	// Works has only those of which there is something to say.
	Works []Work `json:"works,omitempty"`
	// Cut says that fields, objects or works are missing, since the result was too large.
	Cut bool `json:"cut,omitempty"`
}

// Object is what happens to one object.
type Object struct {
	// Name is its resource, namespace and name.
	Name   string `json:"name"`
	Action Action `json:"action"`
	// Restarts says that its pods are replaced.
	Restarts bool    `json:"restarts,omitempty"`
	Detail   string  `json:"detail,omitempty"`
	Fields   []Field `json:"fields,omitempty"`
	// Unchecked says why the server couldn't be asked whether it accepts the object.
	Unchecked string `json:"unchecked,omitempty"`
}

// Field has its values as JSON, or as text if that has several lines. One that is absent is empty.
type Field struct {
	Path   string `json:"path"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Work is how a work stands after the change, if all that it writes becomes healthy.
type Work struct {
	Name string `json:"name"`
	// Degraded is the message of that condition, and Waits says what else keeps the work from success.
	Degraded string `json:"degraded,omitempty"`
	Waits    string `json:"waits,omitempty"`
	// Unapplied says that the work is held, or that a manifest of it is refused or tied.
	Unapplied bool     `json:"unapplied,omitempty"`
	Notes     []string `json:"notes,omitempty"`
}

func (o Object) rank() int {
	rank := slices.Index(actions(), o.Action)
	if o.Restarts {
		return min(rank, slices.Index(actions(), Restarted))
	}
	return rank
}

// Add takes in objects, and keeps the most serious first.
func (r *Result) Add(objects ...Object) {
	for _, object := range objects {
		r.count(object.Action, 1)
		if object.Restarts {
			r.count(Restarted, 1)
		}
	}
	r.Objects = append(r.Objects, objects...)
	r.sort()
}

// Merge takes in the result of another request to the same cluster.
func (r *Result) Merge(other *Result) {
	for action, count := range other.Counts {
		r.count(action, count)
	}
	r.Objects, r.Works, r.Cut = append(r.Objects, other.Objects...), append(r.Works, other.Works...), r.Cut || other.Cut
	r.sort()
}

func (r *Result) count(action Action, more int) {
	if r.Counts == nil {
		r.Counts = map[Action]int{}
	}
	r.Counts[action] += more
}

func (r *Result) sort() {
	slices.SortStableFunc(r.Objects, func(a, b Object) int { return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Name, b.Name)) })
	slices.SortStableFunc(r.Works, func(a, b Work) int { return cmp.Compare(a.Name, b.Name) })
}

// RenameWorks gives works other names, in messages too, so that results can be compared whatever a hub has called them.
func (r *Result) RenameWorks(names map[string]string) {
	mention := regexp.MustCompile(`\b[Ww]ork [a-z0-9](?:[a-z0-9.-]*[a-z0-9])?`)
	rename := func(text *string) {
		*text = mention.ReplaceAllStringFunc(*text, func(found string) string {
			word, name, _ := strings.Cut(found, " ")
			return word + " " + cmp.Or(names[name], name)
		})
	}
	for i := range r.Works {
		work := &r.Works[i]
		work.Name = cmp.Or(names[work.Name], work.Name)
		rename(&work.Degraded)
		rename(&work.Waits)
		for j := range work.Notes {
			rename(&work.Notes[j])
		}
	}
	for i := range r.Objects {
		rename(&r.Objects[i].Detail)
	}
	r.sort()
}

// Changes reports whether any object is touched, or refused.
func (r *Result) Changes() bool { return len(r.Counts) > 0 }

// Fails reports whether a work would be Degraded.
func (r *Result) Fails() bool {
	return r.Counts[Refused]+r.Counts[Tied] > 0 || slices.ContainsFunc(r.Works, func(work Work) bool { return work.Degraded != "" })
}

// encode gives the room to the works first, then to the objects, and last to their fields.
func (r *Result) encode(limit int) []byte {
	cut := Result{Counts: r.Counts, Cut: true}
	room := limit - sizeOf(cut) - len(`,"objects":[],"works":[]`)
	cut.Cut = r.Cut
	fits := func(size int) bool {
		if size >= room {
			cut.Cut = true
			return false
		}
		room -= size + len(",")
		return true
	}
	for _, work := range r.Works {
		if fits(sizeOf(work)) {
			cut.Works = append(cut.Works, work)
		}
	}
	for _, object := range r.Objects {
		if object.Fields = nil; !fits(sizeOf(object)) {
			break
		}
		cut.Objects = append(cut.Objects, object)
	}
	for i := range cut.Objects {
		if fields := r.Objects[i].Fields; len(fields) > 0 && fits(sizeOf(fields)+len(`"fields":`)) {
			cut.Objects[i].Fields = fields
		}
	}
	text, _ := json.Marshal(cut) // it has only text and numbers
	return text
}

func sizeOf[T Result | Work | Object | []Field](part T) int {
	text, _ := json.Marshal(part) // it has only text and numbers
	return len(text)
}
