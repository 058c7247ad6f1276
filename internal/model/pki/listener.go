package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// This file has both ends of the connection from a control-plane host's upkeep to a node's listener.

// KubeletClient is the user as which API servers call kubelets. Listeners admit no other, since this one can run
// any command on every node already.
const KubeletClient = "kube-apiserver-kubelet-client"

// NodeUser is the common name of a node's certificates.
func NodeUser(node string) string { return "system:node:" + node }

// ListenerTLS is the configuration of a listener, which presents its kubelet's certificate.
func ListenerTLS(certPEM, keyPEM, caPEM []byte) (*tls.Config, error) {
	config, err := ClientTLS(certPEM, keyPEM, caPEM)
	if err != nil {
		return nil, err
	}
	config.MinVersion, config.SessionTicketsDisabled = tls.VersionTLS13, true
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, config.RootCAs
	config.VerifyConnection = func(c tls.ConnectionState) error {
		if name := c.PeerCertificates[0].Subject.CommonName; name != KubeletClient {
			return fmt.Errorf("%q is not the control plane", name)
		}
		return nil
	}
	return config, nil
}

// UpkeepTLS is the configuration of a client that accepts only one node's listener. That node's certificate may have
// expired, since it is called to get a new one.
func UpkeepTLS(certPEM, keyPEM, caPEM []byte, node string) (*tls.Config, error) {
	config, err := ClientTLS(certPEM, keyPEM, caPEM)
	if err != nil {
		return nil, err
	}
	config.MinVersion, config.InsecureSkipVerify = tls.VersionTLS13, true
	config.VerifyConnection = func(c tls.ConnectionState) error { return verifyNode(c.PeerCertificates[0], caPEM, node) }
	return config, nil
}

func verifyNode(leaf *x509.Certificate, caPEM []byte, node string) error {
	switch {
	case !signedForServer(leaf, caPEM):
		return errors.New("its certificate is not from the cluster's CA")
	case leaf.Subject.CommonName != NodeUser(node):
		return fmt.Errorf("it has the certificate of %q", leaf.Subject.CommonName)
	}
	return nil
}
