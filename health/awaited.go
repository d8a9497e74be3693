package health

import "slices"

// markAwaited counts an object as Waiting while what it lacks may yet arrive. The time starts again only once
// the object has been applied, or with a new revision, so errors that take turns can't keep it waiting.
func (p *pass) markAwaited() {
	if len(p.lastFaults) == 0 && !slices.ContainsFunc(p.Objects, func(o Object) bool { return o.Awaits != "" }) {
		return
	}
	p.Objects = slices.Clone(p.Objects)
	for i := range p.Objects {
		o := &p.Objects[i]
		switch {
		case o.Outcome == Failed && o.Awaits != "":
			lasted := p.noteFault(faultKeyOf(o, inApplying))
			if !lasted {
				o.Outcome, o.Message = Waiting, o.explanation()+" (waiting for "+o.Awaits+")"
			}
		case o.Outcome != Applied:
			p.keepFault(faultKeyOf(o, inApplying))
		}
	}
}
