package spec

// checkEnv reports the variables of one components mapping that would hide the bundle.
func (t Trust) checkEnv(components *element) {
	for _, key := range []string{keyAPIServer, keyControllerManager} {
		if variable := components.get(key, "env", "SSL_CERT_FILE"); t.CABundle != "" && variable.Present() {
			variable.failKey("Slipway sets this for trust.caBundle; remove it, and add its certificates to that bundle")
		}
	}
}
