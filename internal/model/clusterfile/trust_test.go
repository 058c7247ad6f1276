package clusterfile

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
)

func newCA(t *testing.T) (certificate, key string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	return pemText(certs.PEMCertificate, der), pemText("PRIVATE KEY", private)
}

func pemText(kind string, data []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}))
}

// resolveBundle resolves a cluster whose caBundle is value, beside a ca.pem with that content.
func resolveBundle(value, content string) (*Cluster, error) {
	c, err := Parse([]byte(minimal + "trust: {caBundle: " + strconv.Quote(value) + "}"))
	if err != nil {
		return nil, err
	}
	src := workstation("/work", nil)
	others := src.ReadFile
	src.ReadFile = func(path string) ([]byte, error) {
		if path == "/work/ca.pem" {
			return []byte(content), nil
		}
		return others(path)
	}
	return c, c.Resolve("/work", src)
}

func TestBundleIsNormalised(t *testing.T) {
	a, _ := newCA(t)
	b, _ := newCA(t)
	check := func(name, value, content string) {
		c, err := resolveBundle(value, content)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		equal(t, name, c.Trust.CABundle, a+b)
		equal(t, name+", recorded", checkRecordRoundTrip(t, c).Trust.CABundle, a+b)
	}
	for name, text := range map[string]string{
		"plain":           a + b,
		"Windows":         strings.ReplaceAll("\ufeff"+a+"\ufeff"+b, "\n", "\r\n"),
		"comments":        "# -----BEGIN old\nsubject=CN=a\n" + a + "\nSecond\n======\n" + b + "end",
		"trailing spaces": strings.ReplaceAll(a+b, "\n", " \n"),
		"commented out":   "# " + strings.ReplaceAll(b, "\n", "\n# ") + "\n" + a + b,
		"joined":          strings.TrimSpace(a) + strings.TrimSpace(b),
		"with a CRL":      a + pemText("X509 CRL", []byte("x")) + b,
	} {
		check(name+" in place", text, "")
		check(name+" in a file", "ca.pem", text)
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + b)
	if err != nil {
		t.Fatal(err)
	}
	check("UTF-16", "ca.pem", wide)
}

func TestBundleProblems(t *testing.T) {
	ca, key := newCA(t)
	body := strings.Split(key, "\n")[1]
	encoded := base64.StdEncoding.EncodeToString([]byte(key))
	check := func(value, content, want string) {
		_, err := resolveBundle(value, content)
		if err == nil {
			t.Fatalf("no error, want %q", want)
		}
		got := err.Error()
		if !strings.HasPrefix(got, "6:19: trust.caBundle: ") || !strings.Contains(got, want) || strings.Contains(got, body[:16]) || strings.Contains(got, encoded[:16]) {
			t.Errorf("got %s, want %q and no key", got, want)
		}
	}
	for text, want := range map[string]string{
		ca + key:           "private key",
		body + "\n" + body: "no certificate",
		ca + ca[100:]:      "damaged",
		ca + strings.ReplaceAll(ca, "\n", "\n  "):        "indented",
		ca + strings.ReplaceAll(ca, "\n", "\r"):          "damaged",
		ca + ca[:100]:                                    "damaged",
		ca[:100] + "\n" + ca:                             "damaged",
		strings.ReplaceAll(ca, "\n", " "):                "below a |",
		ca + pemText(certs.PEMCertificate, []byte(body)): "block 2 is not a valid certificate",
		ca + pemText("TRUSTED CERTIFICATE", nil):         "convert it",
	} {
		check(text, "", want)
		check("ca.pem", text, want)
	}
	check("ca.pem", "", "no certificate")
	check("gone.pem", "", "open /work/gone.pem")
	check(encoded, "", "base64")

	if _, err := mustParse(t, minimal+"trust: {caBundle: ca.pem}").Record(); err == nil {
		t.Error("recorded the path of a bundle")
	}
}

func TestBundleOwnsCertFileVariable(t *testing.T) {
	const own = "groups: {g: {components: {controllerManager: {env: {SSL_CERT_FILE: /a}}}}}\n"
	mustParse(t, minimal+own)
	mustParse(t, minimal+"trust: {caBundle: ca.pem}\ncomponents: {scheduler: {env: {SSL_CERT_FILE: /a}}}")
	wantProblem(t, minimal+own+"trust: {caBundle: ca.pem}", "env.SSL_CERT_FILE: Slipway sets this for trust.caBundle")
}
