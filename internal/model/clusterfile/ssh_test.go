package clusterfile

import (
	"fmt"
	"slices"
	"testing"
)

const hostKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"

func TestWhatIsLeftToTheSSHConfiguration(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "port 0, jump given false",
		"ssh: {port: 22, jump: none}": "port 22, jump given true",
		"ssh: {port: 2222, jump: []}": "port 2222, jump given true",
	} {
		c := mustParse(t, minimal+text)
		if err := c.Resolve("/work", workstation("/work", nil)); err != nil {
			t.Fatal(err)
		}
		s := c.Nodes[0].SSH
		equal(t, text, fmt.Sprintf("port %d, jump given %t", s.GivenPort(), s.Jump != nil), want)
	}
}

func TestPasswordsAndPinsAreTheNodesAlone(t *testing.T) {
	c := mustParse(t, minimal+"ssh: {password: {env: LOGIN}, sudoPassword: {file: secrets/passphrase}, hostKeyChecking: accept-new, jump: gate, hostKeys: ["+hostKey+" root@cp1]}")
	if err := c.Resolve("/work", workstation("/work", map[string]string{"LOGIN": "hunter2"})); err != nil {
		t.Fatal(err)
	}
	s := c.Nodes[0].SSH
	for want, got := range map[string]*Secret{"hunter2": s.Password, "open sesame": s.SudoPassword} {
		equal(t, "a password", got.Reveal(), want)
		equal(t, "whether logs are cleared of it", slices.Contains(c.SecretValues(), want), true)
	}
	equal(t, "the jump host", s.Jump[0], SSH{Host: "gate", Port: 22, HostKeyChecking: HostKeyAcceptNew})
}

func TestPasswordsThatCannotBeUsed(t *testing.T) {
	const text = minimal + "ssh: {sudoPassword: {env: SUDO}}"
	err := mustParse(t, text).Resolve("/work", workstation("/work", map[string]string{"SUDO": "two\nlines"}))
	equal(t, "problem", fmt.Sprint(err), "6:27: ssh.sudoPassword.env: a password must be one line that is not empty")

	c := mustParse(t, text)
	if err := c.Resolve("/work", workstation("/work", map[string]string{EnvSSHUser: "ci"})); err != nil {
		t.Fatal(err)
	}
	equal(t, "the password of a user who does not log in", c.Nodes[0].SSH.SudoPassword, nil)
}
