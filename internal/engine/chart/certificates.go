package chart

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"
	"time"
)

// drawnCertificate is a certificate that the chart generates. Both renders show which of its names are stated.
type drawnCertificate struct {
	first, second *x509.Certificate
	// text, issuer and issuerKey are in PEM, as the first render has them. A self-signed certificate is its own issuer.
	text, issuer, issuerKey string
}

// certificates checks a chart's kept certificates against those that it asks for.
type certificates struct {
	drawn  []drawnCertificate
	tokens []*token
	fields []*randomField
	now    time.Time
}

// drawnCertificates returns each issuer before the certificates that it signs.
func drawnCertificates(second *recorder) []drawnCertificate {
	var all []drawnCertificate
	for _, d := range second.draws {
		if d.earlier == nil || len(texts(d.results)) != 2 {
			continue
		}
		own := texts(d.earlier.results)
		c := drawnCertificate{first: parseCertificate(own[0]), second: parseCertificate(texts(d.results)[0]), text: own[0], issuer: own[0], issuerKey: own[1]}
		for _, arg := range d.earlier.args {
			if pair := textValues(arg); len(pair) == 2 {
				c.issuer, c.issuerKey = pair[0].String(), pair[1].String()
			}
		}
		if c.first != nil && c.second != nil {
			all = append(all, c)
		}
	}
	return all
}

// parseCertificate returns the first certificate in a text, or nil.
func parseCertificate(text string) *x509.Certificate {
	if all := parseCertificates(text); len(all) > 0 {
		return all[0]
	}
	return nil
}

// parseCertificates returns those of a chain or a bundle, however that is indented, quoted or encoded.
func parseCertificates(text string) []*x509.Certificate {
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		text = string(decoded)
	}
	var all []*x509.Certificate
	for block := range strings.SplitSeq(text, pemStart) {
		der, _ := base64.StdEncoding.DecodeString(pemBody(pemStart + block))
		if certificate, err := x509.ParseCertificate(der); err == nil {
			all = append(all, certificate)
		}
	}
	return all
}

// pemBody returns the base64 of a text's first PEM block without line breaks, or "".
func pemBody(text string) string {
	_, rest, _ := strings.Cut(text, pemStart)
	_, rest, _ = strings.Cut(rest, "-----")
	body, _, _ := strings.Cut(rest, "-----")
	return strings.Join(strings.Fields(strings.ReplaceAll(body, `\n`, "")), "")
}

func namesOf(c *x509.Certificate) []string {
	names := append([]string{"CN=" + c.Subject.CommonName}, c.DNSNames...)
	for _, ip := range c.IPAddresses {
		names = append(names, "IP="+ip.String())
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// hasNames is true of any CA, since clients check a CA's key and not its name.
func (d drawnCertificate) hasNames(old *x509.Certificate) bool {
	first, second, has := namesOf(d.first), namesOf(d.second), namesOf(old)
	return d.first.IsCA || len(has) == len(first) &&
		!slices.ContainsFunc(first, func(name string) bool { return slices.Contains(second, name) && !slices.Contains(has, name) })
}

// isSupplied reports whether an old certificate has come from elsewhere than a chart, all of whose certificates have
// the same usages and only common names. Its names are then somebody's choice, like a password.
func (d drawnCertificate) isSupplied(old *x509.Certificate) bool {
	return old.IsCA != d.first.IsCA || old.KeyUsage != d.first.KeyUsage || !slices.Equal(old.ExtKeyUsage, d.first.ExtKeyUsage) ||
		len(old.Subject.Names) > 1 || len(old.Issuer.Names) > 1
}

// fits reports whether an old certificate can stand for the drawn one.
func (d drawnCertificate) fits(old *x509.Certificate, now time.Time) bool {
	return (d.hasNames(old) || d.isSupplied(old)) && (old.NotAfter.After(now) || !d.first.NotAfter.After(now))
}

// haveSameKey reports whether both texts are certificates, and for one key.
func haveSameKey(a, b string) bool {
	one, other := parseCertificate(a), parseCertificate(b)
	return one != nil && other != nil && slices.Equal(one.RawSubjectPublicKeyInfo, other.RawSubjectPublicKeyInfo)
}

func isSignedBy(c, issuer *x509.Certificate) bool {
	return issuer.CheckSignature(c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature) == nil
}

// reissue signs the old certificate's key again, with the chart's names and lifetime. It returns "" unless the issuer
// has signed the old one too, since somebody may have chosen another.
func (d drawnCertificate) reissue(old *x509.Certificate, issuer tls.Certificate) string {
	template, parent := *old, issuer.Leaf
	template.SerialNumber, template.NotBefore, template.NotAfter = d.first.SerialNumber, d.first.NotBefore, d.first.NotAfter
	if !d.hasNames(old) {
		if !slices.Equal(namesOf(d.first), namesOf(d.second)) {
			// A random name may have a kept text elsewhere.
			return ""
		}
		template.RawSubject, template.DNSNames, template.IPAddresses = d.first.RawSubject, d.first.DNSNames, d.first.IPAddresses
	}
	if d.issuer == d.text {
		parent = &template
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, parent, old.PublicKey, issuer.PrivateKey)
	if err != nil || !isSignedBy(old, issuer.Leaf) {
		return ""
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// tokenOf returns nil for a text that isn't random.
func (c certificates) tokenOf(first string) *token {
	if at := slices.IndexFunc(c.tokens, func(t *token) bool { return t.plain == t && t.first == first }); at >= 0 {
		return c.tokens[at]
	}
	return nil
}

// kept returns the cluster's text for one of the first render's, or "". A stated text is its own.
func (c certificates) kept(first string) string {
	if t := c.tokenOf(first); t != nil {
		return t.kept
	}
	return first
}

// reissueUnfit replaces the kept certificates that have other names or have expired, if their issuer's key is at hand.
// No key changes, so a slip in the values loses nothing.
func (c certificates) reissueUnfit() {
	for _, d := range c.drawn {
		t, old := c.tokenOf(d.text), parseCertificates(c.kept(d.text))
		// A chain or a bundle is supplied too.
		if t == nil || len(old) != 1 || d.isSupplied(old[0]) || d.fits(old[0], c.now) || c.hasReformattedCopy(t) {
			continue
		}
		issuer, err := tls.X509KeyPair([]byte(c.kept(d.issuer)), []byte(c.kept(d.issuerKey)))
		if err != nil {
			continue
		}
		if text := d.reissue(old[0], issuer); text != "" {
			c.replace(t, text)
		}
	}
}

// hasReformattedCopy reports whether a field has the certificate in a spelling that can't be made from another text.
func (c certificates) hasReformattedCopy(plain *token) bool {
	return slices.ContainsFunc(c.fields, func(f *randomField) bool {
		return f.pattern != nil && slices.ContainsFunc(f.pattern.tokens, func(t *token) bool { return slices.Contains(t.contains, plain) })
	})
}

func (c certificates) replace(plain *token, text string) {
	for _, f := range c.fields {
		for i, old := range f.located {
			if old == plain.kept || old == encode(plain.kept) {
				f.discard(i)
			}
		}
	}
	for _, t := range c.tokens {
		if t.plain == plain {
			t.kept = ""
		}
	}
	plain.kept = text
}

// writtenCertificate is what a field has in place of a drawn certificate.
type writtenCertificate struct {
	// all has several if somebody has made a chain or a bundle of it.
	all   []*x509.Certificate
	field *randomField
}

func (w writtenCertificate) isSignedBy(issuers writtenCertificate) bool {
	return slices.ContainsFunc(w.all, func(c *x509.Certificate) bool {
		return slices.ContainsFunc(issuers.all, func(issuer *x509.Certificate) bool { return isSignedBy(c, issuer) })
	})
}

// written returns the certificates in the fields, by the PEM body of the first render's.
func (c certificates) written() map[string][]writtenCertificate {
	all := map[string][]writtenCertificate{}
	for _, f := range c.fields {
		for i, text := range f.written {
			if drawn, written := parseCertificate(f.pattern.tokens[i].first), parseCertificates(text); drawn != nil && written != nil {
				body := base64.StdEncoding.EncodeToString(drawn.Raw)
				all[body] = append(all[body], writtenCertificate{written, f})
			}
		}
	}
	return all
}

// markUnfit marks the fields whose certificate has other names, has expired, or isn't signed by the CA that the
// chart's objects have. It runs once the fields are written.
func (c certificates) markUnfit() {
	written := c.written()
	for _, d := range c.drawn {
		issuers := written[pemBody(d.issuer)]
		if stated := parseCertificates(d.issuer); stated != nil && c.tokenOf(d.issuer) == nil {
			issuers = []writtenCertificate{{all: stated}}
		}
		for _, w := range written[pemBody(d.text)] {
			// The CAs of a chain don't stand for its first certificate.
			fits := slices.ContainsFunc(w.all, func(old *x509.Certificate) bool { return (d.first.IsCA || old == w.all[0]) && d.fits(old, c.now) })
			isOther := func(issuer writtenCertificate) bool { return d.issuer != d.text && !w.isSignedBy(issuer) }
			if !fits || slices.ContainsFunc(issuers, isOther) {
				w.field.object.markOutdated(w.field.pointer)
			}
		}
	}
}
