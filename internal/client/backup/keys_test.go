package backup

import (
	"crypto/ed25519"
	"encoding/pem"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
)

func TestEveryKindOfKeyOpensTheBackup(t *testing.T) {
	classic := must(age.GenerateX25519Identity())
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	sshPublic := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(public))))) + " ops@laptop"
	sshPrivate := string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, ""))))
	locked := tempFile(t, string(pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("open"))))))
	windows := func(text string) string {
		return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", " \r\n")))
	}
	f := newFixture(t, 1)
	for _, args := range [][]string{
		{classic.Recipient().String(), sshPublic},
		{tempFile(t, windows("# the team\n"+classic.Recipient().String()+"\n\n"+sshPublic+"\n"))},
	} {
		f.recipients = must(ParseRecipients(args))
		saved := f.save(t.TempDir())
		for _, identity := range []string{"# created\n" + classic.String(), windows(classic.String() + "\n"), sshPrivate, windows(sshPrivate)} {
			f.identities = []string{tempFile(t, identity)}
			if _, err := f.open(saved.Location); err != nil {
				t.Error(err)
			}
		}
		identities := must(LoadIdentities([]string{locked}, func(string) (string, error) { return "open", nil }))
		check(must(must(ParsePlace(saved.Location)).Open(t.Context(), identities, "")).Close())
	}
	_, err = LoadIdentities([]string{locked}, nil)
	expect(t, "no terminal", err, "has a passphrase")
	_, err = LoadIdentities([]string{locked}, func(string) (string, error) { return "wrong", nil })
	expect(t, "a wrong passphrase", err, "password incorrect")
}

func TestBadKeysAreNamedAndNeverQuoted(t *testing.T) {
	identity := must(age.GenerateX25519Identity())
	private, public := identity.String(), identity.Recipient().String()
	judge := func(err error, want string) {
		t.Helper()
		if expect(t, "a bad key", err, want); err != nil && strings.Contains(err.Error(), private[20:40]) {
			t.Errorf("%q quotes the private key", err)
		}
	}
	for arg, want := range map[string]string{
		private:                            "is a private key",
		tempFile(t, private):               "holds a private key",
		public[:40]:                        "cut short",
		public + "," + public:              "followed by other text",
		"absent.txt":                       "neither a file nor a key",
		tempFile(t, "# nobody\n"):          "holds no key",
		tempFile(t, public+"\necdsa AAAA"): ":2: a public key starts with",
	} {
		_, err := ParseRecipients([]string{arg})
		judge(err, want)
	}
	for arg, want := range map[string]string{
		private:                   "name of a file",
		tempFile(t, public):       "it is a public key",
		tempFile(t, private[:60]): ":1: it is not a whole private key",
		tempFile(t, ageIntro):     "is itself encrypted",
		"absent.txt":              "no such file",
	} {
		_, err := LoadIdentities([]string{arg}, nil)
		judge(err, want)
	}
}
