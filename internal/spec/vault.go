package spec

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

const (
	issuerSeparator = "/issuer/"
	defaultIssuer   = "default"
)

// SplitIssuer takes apart MOUNT or MOUNT/issuer/NAME. The first means Vault's default issuer.
func SplitIssuer(ref string) (mount, issuer string) {
	if i := strings.LastIndex(ref, issuerSeparator); i >= 0 {
		return ref[:i], ref[i+len(issuerSeparator):]
	}
	return ref, defaultIssuer
}

var (
	printableWord = regexp.MustCompile(`^[!-~]+$`)
	vaultName     = regexp.MustCompile(`^\w[\w.-]*$`)
	vaultPath     = regexp.MustCompile(`^\w[\w.-]*(/\w[\w.-]*)*$`)
)

func checkIssuerRef(e *element, ref string, vault *element) {
	mount, issuer := SplitIssuer(ref)
	if !vaultPath.MatchString(mount) || !vaultName.MatchString(issuer) || strings.HasSuffix(mount, "/issuer") {
		e.fail("must be MOUNT or MOUNT/issuer/NAME, such as pki-cluster; Vault's address goes in pki.vault")
	} else if !vault.given() && !vault.failed {
		e.fail("needs pki.vault, with Vault's address and a token or appRole")
	}
}

// check also fills in defaults, and normalises paths and PEM text.
func (v *Vault) check(e *element) {
	if !e.given() || e.failed {
		return
	}
	v.Address = strings.TrimSuffix(v.Address, "/")
	checkVaultAddress(e.get("address"), v.Address)
	checkCertificates(e.get("caCert"), &v.CACert)
	checkVaultPath(e.get("namespace"), &v.Namespace)
	if v.Role != "" && !vaultName.MatchString(v.Role) {
		e.get("role").fail("%s is not the name of a role", quote(v.Role))
	}
	switch token, appRole := e.get("token"), e.get("appRole"); {
	case token.failed || appRole.failed:
	case token.given() && appRole.given():
		appRole.failKey("give token or appRole, not both")
	case appRole.given():
		if v.AppRole.RoleID == (Value{}) {
			appRole.get("roleID").fail("is required")
		}
		if v.AppRole.SecretID == nil {
			appRole.get("secretID").fail("is required")
		}
		checkVaultPath(appRole.get("mount"), &v.AppRole.Mount)
		v.AppRole.Mount = cmp.Or(strings.TrimPrefix(v.AppRole.Mount, "auth/"), "approle")
	case !token.given():
		e.fail("needs token or appRole")
	}
}

func checkVaultPath(e *element, path *string) {
	if *path = strings.Trim(*path, "/"); *path != "" && !vaultPath.MatchString(*path) {
		e.fail("%s is not a path in Vault: use letters, digits, -, _ and ., joined by /", quote(*path))
	}
}

func checkVaultAddress(e *element, address string) {
	rest, plain := strings.CutPrefix(address, "http://")
	if plain {
		address = "https://" + rest
	}
	u, err := url.Parse(address)
	if err != nil || !validServerURL(address) {
		e.fail("must be an https URL with no user or query, such as https://vault.example.com:8200")
		return
	}
	if addr, err := netip.ParseAddr(u.Hostname()); plain && u.Hostname() != "localhost" && (err != nil || !addr.IsLoopback()) {
		e.fail("http would send Vault's token in clear, so it is allowed only on loopback; use https")
	}
}

func (r *resolver) vault(v *Vault) {
	r.certificates(&v.CACert, reference{field: "pki.vault.caCert"})
	r.purpose = ofVault
	defer func() { r.purpose = "" }()
	for _, s := range []**Secret{&v.Token, &v.AppRole.RoleID.Secret, &v.AppRole.SecretID} {
		*s = r.secret(*s, ForVault, r.readWord)
	}
}

// readWord reads a token or an ID.
func (r *resolver) readWord(ref reference) (string, error) {
	text, err := r.readText(ref)
	if err != nil {
		return "", err
	}
	if text = strings.TrimSpace(text); !printableWord.MatchString(text) {
		return "", errors.New("the secret must be one word of printable ASCII")
	}
	return text, nil
}
