package fleet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	certFile = "tls.crt"
	keyFile  = "tls.key"
	// longLife outlasts a demo that is left running.
	longLife = 365 * 24 * time.Hour
)

// authority signs the fleet's serving and client certificates.
type authority struct {
	key  *ecdsa.PrivateKey
	cert *x509.Certificate
	pem  []byte

	// The files that servers read. One serving pair fits all, since all listen on one address.
	caPath, servingCertPath, servingKeyPath string
}

func newAuthority(dir string, podGateway net.IP) (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generating the CA's key: %w", err)
	}
	cert, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "fleet"}, key)
	if err != nil {
		return nil, fmt.Errorf("signing the CA's certificate: %w", err)
	}
	a := &authority{
		key:             key,
		cert:            cert,
		pem:             encodeCertificate(cert.Raw),
		caPath:          filepath.Join(dir, "ca.crt"),
		servingCertPath: filepath.Join(dir, certFile),
		servingKeyPath:  filepath.Join(dir, keyFile),
	}
	if err := replaceFile(a.caPath, a.pem); err != nil {
		return nil, err
	}
	addresses := []net.IP{net.ParseIP(loopback)}
	if podGateway != nil {
		addresses = append(addresses, podGateway, net.ParseIP(apiServiceIP))
	}
	_, err = a.issue(dir, longLife, x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: addresses,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	return a, err
}

// issue writes a new key pair into dir and returns the certificate in DER.
func (a *authority) issue(dir string, lifetime time.Duration, template x509.Certificate) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generating a key for %s: %w", template.Subject.CommonName, err)
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, fmt.Errorf("encoding the key of %s: %w", template.Subject.CommonName, err)
	}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.NotBefore, template.NotAfter = a.cert.NotBefore, time.Now().Add(lifetime)
	der, err := x509.CreateCertificate(rand.Reader, &template, a.cert, key.Public(), a.key)
	if err != nil {
		return nil, fmt.Errorf("signing a certificate for %s: %w", template.Subject.CommonName, err)
	}
	if err := replaceFile(filepath.Join(dir, keyFile), keyPEM); err != nil {
		return nil, err
	}
	return der, replaceFile(filepath.Join(dir, certFile), encodeCertificate(der))
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
}

// replaceFile writes by rename, so that a running reader never sees half a file.
func replaceFile(path string, content []byte) error {
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
