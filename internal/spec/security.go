package spec

// Encrypts reports whether Secrets are to be encrypted in etcd.
func (s Security) Encrypts() bool { return s.EncryptSecrets == nil || *s.EncryptSecrets }
