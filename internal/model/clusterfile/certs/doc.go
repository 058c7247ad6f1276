// Package certs parses the certificates and CA keys that a user supplies in PEM form, and says why one
// cannot serve as a CA of a cluster. Its errors never show a key.
package certs
