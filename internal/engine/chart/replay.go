package chart

// replayer renders the first render's input with kept strings in place of the fresh ones.
type replayer struct {
	objects []*object
	fields  []*randomField
	tokens  []*token
	first   *recorder
	render  renderFunc
}

// replay uses the kept text of the chosen tokens. It returns the fields whose values that changes, and what was drawn.
// Both are empty if the chart can't use those strings.
func (r replayer) replay(chosen func(*token) bool) (map[*randomField]any, []*draw) {
	third := &recorder{first: r.first, replay: true, kept: map[string]string{}}
	for _, t := range r.tokens {
		if t.plain.kept != "" && chosen(t) {
			third.kept[t.plain.first] = t.plain.kept
		}
	}
	if len(third.kept) == 0 {
		return nil, nil
	}
	thirds, err := r.render(third)
	if err != nil {
		return nil, nil
	}
	type place struct {
		object  *object
		pointer string
	}
	values := map[place]any{}
	for i, other := range counterparts(r.objects, thirds) {
		if other == nil || other.identity() != r.objects[i].identity() {
			continue
		}
		for _, d := range differences(r.objects[i].fields, other.fields, nil) {
			values[place{r.objects[i], d.pointer}] = d.second
		}
	}
	changed := map[*randomField]any{}
	for _, field := range r.fields {
		if value := values[place{field.object, field.pointer}]; value != nil {
			changed[field] = value
		}
	}
	return changed, third.draws
}

// deriveFromKept makes a new hash or certificate belong to the password or issuer that stays.
func (r replayer) deriveFromKept() {
	changed, draws := r.replay(func(*token) bool { return true })
	plain := map[string]*token{}
	for _, t := range r.tokens {
		plain[t.plain.first] = t.plain
	}
	for _, d := range draws {
		if d.earlier == nil {
			continue
		}
		for i, text := range d.earlier.texts() {
			if t := plain[text]; t != nil {
				t.redrawn = d.texts()[i]
			}
		}
	}
	for field, value := range changed {
		field.fresh = value
		for t, text := range field.observedIn(value) {
			t.redrawn = text
		}
	}
}

// supersedeHashes marks the hashes that were made from a superseded or renewed string, except checksums.
func (r replayer) supersedeHashes(madeFromRenewed map[*token]bool) {
	supersede := func(field *randomField, t *token) {
		if !field.holdsChecksum() {
			field.superseded = append(field.superseded, t)
		}
	}
	for _, field := range r.fields {
		for i := range field.located {
			if t := field.pattern.tokens[i]; madeFromRenewed[t] {
				supersede(field, t)
			}
		}
	}
	changed, _ := r.replay(func(t *token) bool { return t.family.superseded })
	for field, value := range changed {
		for t, text := range field.observedIn(value) {
			if text != t.first {
				supersede(field, t)
			}
		}
	}
}

// observedIn returns the texts that the field's observed tokens have in another render.
func (f *randomField) observedIn(value any) map[*token]string {
	text, isText := value.(string)
	if !isText || f.pattern == nil {
		return nil
	}
	located, _ := f.pattern.locate(text)
	texts := map[*token]string{}
	for i, t := range f.pattern.tokens {
		if t.observed && located[i] != "" {
			texts[t] = located[i]
		}
	}
	return texts
}
