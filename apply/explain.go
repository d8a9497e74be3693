package apply

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/apply/ignore"
	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/executor"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/spoke"
)

// longestCause keeps a cause that quotes a whole pod template from crowding out its conclusion.
const longestCause = 300

// plainError is an error in the agent's own words, which quote no value.
type plainError string

func (e plainError) Error() string { return string(e) }

// secretKeyError is about a key of a Secret's stringData.
type secretKeyError struct{ key, problem string }

func (e secretKeyError) Error() string { return "stringData." + e.key + " " + e.problem }

// annotatedError is an error with a remark of the agent's.
type annotatedError struct {
	error
	remark string
}

func annotate(cause error, remark string) error { return annotatedError{cause, remark} }

func (e annotatedError) Unwrap() error { return e.error }

func (t *target) fail(err error) {
	t.Outcome, t.Message, t.Awaits = health.Failed, explain(t, err), awaited(err)
	if name := t.Key.String(); name != "" && !strings.Contains(t.Message, name) {
		t.Message = name + ": " + t.Message
	}
	if _, ignoring := errors.AsType[*ignore.Error](err); ignoring {
		t.Reason = workv1.AppliedManifestSSAIgnoreFieldError
	}
	if _, refused := errors.AsType[takeoverError](err); refused {
		t.Reason, t.mayExist = v1alpha1.ReasonTakeoverRefused, false
	}
}

// quietRetries is how often a server's passing trouble is retried before it fails the work.
const quietRetries = 3

// failIfLasting is for a request that is going to be repeated, and has failed so many times in a row.
func (t *target) failIfLasting(err error, failures int) {
	if passing(t, err) && failures <= quietRetries {
		t.wait("retrying: %s", explain(t, err))
		t.retrying = true
	} else {
		t.fail(err)
	}
}

func (t *target) failUnread() { t.failIfLasting(t.ReadErr, t.memory.unreadable.Failures) }

// passing reports whether an error says more about the moment than about the manifest. What is awaited has a time
// limit instead of a few retries, which health keeps.
func passing(t *target, err error) bool {
	return awaited(err) == "" && (raced(t, err) || unavailable(err))
}

// unavailable reports whether the server couldn't be reached, or couldn't deal with a request.
func unavailable(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || apierrors.IsTooManyRequests(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsInternalError(err)
}

// explain gives an error as it may be shown.
func explain(t *target, err error) string {
	if annotated, ok := errors.AsType[annotatedError](err); ok {
		return explain(t, annotated.error) + "; " + annotated.remark
	}
	if _, refused := errors.AsType[takeoverError](err); refused || t.rendered.Err != nil {
		return err.Error()
	}
	var secrets []*unstructured.Unstructured
	if t.Key.Is("secrets") || t.rendered.Sensitive || manifest.IsSensitive(t.Live) {
		want, _ := parse(t.rendered)
		secrets = append(secrets, want, t.Live)
	}
	return maskRandom(describeWith(pathFilterOf(t), t.Key, err, secrets), t.rendered)
}

// maskRandom hides what a chart has generated, since it may put a password into any object.
func maskRandom(text string, object *render.Object) string {
	generated := generatedIn(object)
	if len(generated) == 0 {
		return text
	}
	return mask(text, []*unstructured.Unstructured{{Object: map[string]any{"stringData": generated}}})
}

// describe gives an error about an object as it may be shown. For a Secret, or an object with values from one, it leaves out whatever the
// server, a webhook or an expression may have built from the values, in whichever encoding.
func describe(key manifest.Key, err error, versions ...*unstructured.Unstructured) string {
	if slices.ContainsFunc(versions, manifest.IsSensitive) {
		return describeWith(whollySensitive(), key, err, versions)
	}
	return describeWith(pathFilter{}, key, err, versions)
}

func describeWith(paths pathFilter, key manifest.Key, err error, versions []*unstructured.Unstructured) string {
	secret := key.Is("secrets") || slices.ContainsFunc(versions, manifest.IsSensitive)
	status, fromServer := errors.AsType[*apierrors.StatusError](err)
	selector, ignoring := errors.AsType[*ignore.Error](err)
	switch {
	case apierrors.IsInvalid(err) && spoke.BlamesFields(err):
		return describeCauses(status.ErrStatus.Details.Causes, secret, paths)
	case len(paths.sensitive) > 0 && apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
		return describeConflicts(status.ErrStatus.Details.Causes, paths)
	case !secret, executor.Denied(err):
		return err.Error()
	case ignoring:
		return fmt.Sprintf("ignoreFields %q can't be used (the cause is withheld, as it may quote the Secret)", selector.Selector)
	case fromServer && mayQuote(err):
		return fmt.Sprintf("the server answered %d %s (its message is withheld, as it may quote the Secret)", status.ErrStatus.Code, status.ErrStatus.Reason)
	}
	if invalid, is := errors.AsType[secretKeyError](err); is {
		return paths.stated("stringData."+invalid.key) + " " + invalid.problem
	}
	if _, plain := errors.AsType[plainError](err); plain {
		return err.Error()
	}
	if !key.Is("secrets") && !plainFailure(err) {
		// Which of the object's texts came from the Secret isn't known, so none can be masked.
		return "it failed (the cause is withheld, as it may quote a Secret)"
	}
	return mask(err.Error(), versions)
}

// plainFailure reports whether an error is about the agent's rights, the object's existence or the connection. The
// server's other refusals, such as a quota's or Pod Security's, are Forbidden too, and may quote the object.
func plainFailure(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || kube.RefusedByRights(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || errors.Is(err, spoke.ErrNotServed)
}

func describeCauses(causes []metav1.StatusCause, secret bool, paths pathFilter) string {
	parts := make([]string, len(causes))
	for i, cause := range causes {
		text := []rune(cause.Message)
		if secret {
			text = []rune(cause.Type)
		} else if len(text) > longestCause {
			text = slices.Concat(text[:longestCause/3], []rune(" … "), text[len(text)-2*longestCause/3:])
		}
		parts[i] = strings.TrimPrefix(paths.refused(cause.Field)+": "+string(text), ": ")
	}
	return "invalid: " + strings.Join(parts, "; ")
}

// describeConflicts stands in for the server's message, which has whole paths. A cause's own message names only the manager.
func describeConflicts(causes []metav1.StatusCause, paths pathFilter) string {
	parts := make([]string, len(causes))
	for i, cause := range causes {
		parts[i] = cause.Message + ": " + paths.stated(cause.Field)
	}
	return "Apply failed: " + abridge(slices.Compact(parts))
}

// mask replaces the values of the given versions of a Secret.
func mask(text string, versions []*unstructured.Unstructured) string {
	var values []string
	for _, secret := range versions {
		for _, field := range []string{"data", "stringData"} {
			if secret == nil {
				continue
			}
			entries, _ := secret.Object[field].(map[string]any)
			for _, entry := range entries {
				value := fmt.Sprint(entry)
				if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && field == "data" {
					value = string(decoded)
				}
				quoted := strconv.Quote(value)
				values = append(values, value, strings.TrimSpace(value), quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value)))
			}
		}
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, value := range values {
		if value != "" {
			pairs = append(pairs, value, "***")
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// mayQuote reports whether a server's error may have been built from the object's values. Webhooks and
// policies choose their own status code, and only their wording tells them from the server itself.
func mayQuote(err error) bool {
	byAdmission := strings.Contains(err.Error(), "denied")
	return byAdmission || !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) && !apierrors.IsConflict(err)
}
