package fleet

import (
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// User is an identity on one cluster, proven by a client certificate.
type User struct {
	Name   string
	Groups []string
	// Kubeconfig is a file that names the key pair beside it by relative path, as OCM's does.
	Kubeconfig string
	// Config is what Kubeconfig loads as, without client-side rate limits.
	Config *rest.Config
	// Credential identifies the latest certificate, as Request.Credential does.
	Credential string

	cluster *Cluster
}

// NewUser returns a user who has no rights until some are granted.
func (c *Cluster) NewUser(name string, groups ...string) (*User, error) {
	dir, err := os.MkdirTemp(c.dir, "user-")
	if err != nil {
		return nil, fmt.Errorf("creating the folder of user %s: %w", name, err)
	}
	u := &User{Name: name, Groups: groups, Kubeconfig: filepath.Join(dir, "kubeconfig"), cluster: c}
	if err := u.Rotate(longLife); err != nil {
		return nil, err
	}
	if u.Config, err = u.writeKubeconfig(u.Kubeconfig, c.URL); err != nil {
		return nil, err
	}
	return u, nil
}

// Rotate replaces the user's key pair with one that expires after lifetime, and leaves the
// kubeconfig untouched, as OCM's registration agent does. Earlier pairs work until they expire.
func (u *User) Rotate(lifetime time.Duration) error {
	der, err := u.cluster.fleet.authority.issue(filepath.Dir(u.Kubeconfig), lifetime, x509.Certificate{
		Subject:     pkix.Name{CommonName: u.Name, Organization: u.Groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return err
	}
	u.Credential = fmt.Sprintf("X509SHA256=%x", sha256.Sum256(der))
	return nil
}

// writeKubeconfig writes a kubeconfig for server at path, which must lie beside the key pair.
func (u *User) writeKubeconfig(path, server string) (*rest.Config, error) {
	name := u.cluster.Name
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: server, CertificateAuthorityData: u.cluster.fleet.authority.pem},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificate: certFile, ClientKey: keyFile}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
	if err != nil {
		return nil, fmt.Errorf("writing the kubeconfig of %s: %w", u.Name, err)
	}
	config, err := clientcmd.BuildConfigFromFlags("", path)
	if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig of %s: %w", u.Name, err)
	}
	config.QPS = -1
	return config, nil
}
