package chart

import (
	"reflect"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

const (
	// clockShift changes every part of a date, from the year to the millisecond, and its weekday.
	clockShift = 400*24*time.Hour + time.Hour + time.Minute + 1111*time.Millisecond
	// maxRedraws makes it unlikely that even a coin falls the same way in both renders.
	maxRedraws = 40
)

// draw is one call of a template function whose result varies.
type draw struct {
	function      string
	args, results []reflect.Value
	// earlier is the same call in the first render, if this is a later one.
	earlier *draw
}

// recorder stands in for those functions during one render.
type recorder struct {
	// first is nil in the first render.
	first *recorder
	// replay has calls give the first render's results. Otherwise they give other results than there.
	replay bool
	// kept has the text that a replay gives in place of a first render's.
	kept       map[string]string
	draws      []*draw
	byFunction map[string][]*draw
	transforms transforms
}

// functions returns the template functions that vary, each recording its calls.
func (r *recorder) functions() template.FuncMap {
	r.byFunction = map[string][]*draw{}
	sprigs := sprig.TxtFuncMap()
	functions := r.transforms.functions(sprigs)
	for _, name := range []string{
		"randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes", "randInt", "uuidv4", "shuffle",
		"genPrivateKey", "genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert",
		"genSignedCertWithKey", "bcrypt", "encryptAES",
	} {
		functions[name] = r.wrap(name, sprigs[name])
	}
	// Only the hash is random, so that the user's name counts as a constant.
	hash := functions["bcrypt"].(func(string) string)
	functions["htpasswd"] = func(user, password string) string {
		if strings.Contains(user, ":") {
			return "invalid username: " + user
		}
		return user + ":" + hash(password)
	}
	now := r.wrap("now", r.clock).(func() time.Time)
	functions["now"] = now

	// These read the clock themselves, some only if they are given no time.
	inZone, round := sprigs["dateInZone"].(func(string, any, string) string), sprigs["durationRound"].(func(any) string)
	date := func(layout string, at any, zone string) string { return inZone(layout, timeOf(at, now), zone) }
	functions["dateInZone"], functions["date_in_zone"] = date, date
	functions["date"] = func(layout string, at any) string { return date(layout, at, "Local") }
	functions["htmlDate"] = func(at any) string { return date(time.DateOnly, at, "Local") }
	functions["htmlDateInZone"] = func(at any, zone string) string { return date(time.DateOnly, at, zone) }
	functions["ago"] = func(at any) string {
		since := timeOf(at, now)
		return now().Sub(since).Round(time.Second).String()
	}
	functions["durationRound"] = func(duration any) string {
		if since, is := duration.(time.Time); is {
			duration = int64(now().Sub(since))
		}
		return round(duration)
	}
	return functions
}

func (r *recorder) clock() time.Time {
	if r.first != nil && !r.replay {
		return time.Now().Add(clockShift)
	}
	return time.Now()
}

// timeOf reads a time as sprig does.
func timeOf(at any, now func() time.Time) time.Time {
	switch at := at.(type) {
	case time.Time:
		return at
	case *time.Time:
		return *at
	case int, int32, int64:
		return time.Unix(reflect.ValueOf(at).Int(), 0)
	}
	return now()
}

// wrap uses reflection because sprig doesn't export the type of its certificates.
func (r *recorder) wrap(name string, function any) any {
	call := reflect.ValueOf(function)
	return reflect.MakeFunc(call.Type(), func(args []reflect.Value) []reflect.Value {
		d := &draw{function: name, args: slices.Clone(args)}
		if nth := len(r.byFunction[name]); r.first != nil && nth < len(r.first.byFunction[name]) {
			d.earlier = r.first.byFunction[name][nth]
		}
		switch {
		case d.earlier == nil:
			d.results = call.Call(args)
		case r.hasKept(d.earlier):
			d.results = r.withKept(d.earlier.results)
		case r.replay && sameValues(args, d.earlier.args):
			d.results = d.earlier.results
		default:
			d.results = redraw(call, d)
		}
		r.draws, r.byFunction[name] = append(r.draws, d), append(r.byFunction[name], d)
		r.transforms.noteDrawn(texts(d.results))
		return slices.Clone(d.results)
	}).Interface()
}

// hasKept wants all of a draw's strings, as a certificate can't sign with another's key.
func (r *recorder) hasKept(d *draw) bool {
	all := texts(d.results)
	return len(all) > 0 && !slices.ContainsFunc(all, func(text string) bool { return r.kept[text] == "" })
}

func (r *recorder) withKept(results []reflect.Value) []reflect.Value {
	result := reflect.New(results[0].Type()).Elem()
	result.Set(results[0])
	for _, text := range textValues(result) {
		text.SetString(r.kept[text.String()])
	}
	return append([]reflect.Value{result}, results[1:]...)
}

// redraw avoids the earlier result, which a short string or a small number would often repeat by chance.
func redraw(call reflect.Value, d *draw) []reflect.Value {
	results := call.Call(d.args)
	for i := 0; i < maxRedraws && sameValues(results, d.earlier.results); i++ {
		results = call.Call(d.args)
	}
	return results
}

func sameValues(a, b []reflect.Value) bool {
	return slices.EqualFunc(a, b, func(a, b reflect.Value) bool { return reflect.DeepEqual(a.Interface(), b.Interface()) })
}

// texts returns the strings in a function's arguments or results.
func texts(values []reflect.Value) []string {
	var all []string
	for _, value := range values {
		for _, text := range textValues(value) {
			all = append(all, text.String())
		}
	}
	return all
}

// textValues returns a string, or a certificate's two.
func textValues(value reflect.Value) []reflect.Value {
	switch {
	case value.Kind() == reflect.String:
		return []reflect.Value{value}
	case value.Kind() == reflect.Struct && value.FieldByName("Cert").IsValid():
		return []reflect.Value{value.FieldByName("Cert"), value.FieldByName("Key")}
	}
	return nil
}
