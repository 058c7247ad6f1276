package clusterfile

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Vault says how to reach HashiCorp Vault from the workstation.
type Vault struct {
	// Vault's URL, such as https://vault.example.com:8200. http is allowed only on loopback.
	Address string `json:"address,omitempty" required:"true"`
	// The Vault namespace of the mounts and of the login.
	Namespace string `json:"namespace,omitempty"`
	// The CAs of Vault's own certificate: a local PEM file, or the PEM text. Default: the system's.
	CACert string `json:"caCert,omitempty" local:"true"`
	// A Vault token. Give this or appRole.
	Token *Secret `json:"token,omitempty"`
	// An AppRole to log in with. Give this or token.
	AppRole AppRole `json:"appRole,omitzero"`
	// A role that each PKI mount has, to pass to sign-verbatim.
	Role string `json:"role,omitempty"`
}

// AppRole is a login by Vault's AppRole method.
type AppRole struct {
	// The role ID: text or a secret.
	RoleID Value `json:"roleID,omitzero"`
	// The secret ID.
	SecretID *Secret `json:"secretID,omitempty"`
	// Where the method is mounted, below auth/. Default: approle.
	Mount string `json:"mount,omitempty"`
}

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

func checkIssuerRef(e *yamltree.Element, ref string, vault *yamltree.Element) {
	mount, issuer := SplitIssuer(ref)
	if !vaultPath.MatchString(mount) || !vaultName.MatchString(issuer) || strings.HasSuffix(mount, "/issuer") {
		e.Fail("must be MOUNT or MOUNT/issuer/NAME, such as pki-cluster; Vault's address goes in pki.vault")
	} else if !vault.Given() && !vault.Failed {
		e.Fail("needs pki.vault, with Vault's address and a token or appRole")
	}
}

// check checks the vault section, fills in its defaults, and normalises its paths and PEM text.
func (v *Vault) check(e *yamltree.Element) {
	if !e.Given() || e.Failed {
		return
	}
	v.Address = strings.TrimSuffix(v.Address, "/")
	checkVaultAddress(e.Get("address"), v.Address)
	validate.Certificates(e.Get("caCert"), &v.CACert)
	checkVaultPath(e.Get("namespace"), &v.Namespace)
	if v.Role != "" && !vaultName.MatchString(v.Role) {
		e.Get("role").Fail("%s is not the name of a role", yamltree.Quote(v.Role))
	}
	switch token, appRole := e.Get("token"), e.Get("appRole"); {
	case token.Failed || appRole.Failed:
	case token.Given() && appRole.Given():
		appRole.FailKey("give token or appRole, not both")
	case appRole.Given():
		if v.AppRole.RoleID == (Value{}) {
			appRole.Get("roleID").Fail("is required")
		}
		if v.AppRole.SecretID == nil {
			appRole.Get("secretID").Fail("is required")
		}
		checkVaultPath(appRole.Get("mount"), &v.AppRole.Mount)
		v.AppRole.Mount = cmp.Or(strings.TrimPrefix(v.AppRole.Mount, "auth/"), "approle")
	case !token.Given():
		e.Fail("needs token or appRole")
	}
}

func checkVaultPath(e *yamltree.Element, path *string) {
	if *path = strings.Trim(*path, "/"); *path != "" && !vaultPath.MatchString(*path) {
		e.Fail("%s is not a path in Vault: use letters, digits, -, _ and ., joined by /", yamltree.Quote(*path))
	}
}

func checkVaultAddress(e *yamltree.Element, address string) {
	u, err := url.Parse(address)
	if err != nil || !validate.IsSiteURL(address) {
		e.Fail("must be an https URL with no user or query, such as https://vault.example.com:8200")
		return
	}
	addr, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero value, which is no loopback
	if u.Scheme == "http" && u.Hostname() != "localhost" && !addr.IsLoopback() {
		e.Fail("http would send Vault's token in clear, so it is allowed only on loopback; use https")
	}
}

// secrets returns pointers to the fields that may hold one.
func (v *Vault) secrets() []**Secret {
	return []**Secret{&v.Token, &v.AppRole.RoleID.Secret, &v.AppRole.SecretID}
}

func (r *resolver) vault(v *Vault) {
	r.certificates(&v.CACert, reference{field: "pki.vault.caCert"})
	r.forVault = true
	defer func() { r.forVault = false }()
	for _, s := range v.secrets() {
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
