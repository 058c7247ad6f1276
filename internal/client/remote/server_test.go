//go:build !e2e

package remote

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os/exec"
	"strconv"
	"testing"

	"golang.org/x/crypto/ssh"
)

// startServer serves SSH in this process and returns its address. With the e2e
// tag, OpenSSH takes its place under the same tests.
func startServer(t *testing.T, h *host) string {
	t.Helper()
	config := &ssh.ServerConfig{
		MaxAuthTries:   3,
		BannerCallback: func(ssh.ConnMetadata) string { return "Authorised use only\n" },
	}
	if h.passwordOnly {
		config.PasswordCallback = func(ssh.ConnMetadata, []byte) (*ssh.Permissions, error) { return nil, errors.New("refused") }
	} else {
		config.PublicKeyCallback = func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if !bytes.Equal(key.Marshal(), h.authorized.PublicKey().Marshal()) {
				return nil, errors.New("refused")
			}
			return nil, nil
		}
	}
	for _, key := range h.keys {
		config.AddHostKey(key.Signer)
	}
	session := testdata(t, "session.sh")
	return listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for channel := range channels {
			switch {
			case channel.ChannelType() == "session":
				go serveSession(channel, session, h.root)
			case h.forwards:
				go serveForward(channel)
			default:
				_ = channel.Reject(ssh.Prohibited, "open failed")
			}
		}
	})
}

func serveSession(request ssh.NewChannel, session, root string) {
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	var payload struct{ Command string }
	first, ok := <-requests
	if !ok || ssh.Unmarshal(first.Payload, &payload) != nil {
		return
	}
	_ = first.Reply(true, nil)

	cmd := exec.Command(session, root)
	cmd.Env = []string{"SSH_ORIGINAL_COMMAND=" + payload.Command}
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(stdin, channel)
		stdin.Close()
	}()
	_ = cmd.Run()
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(cmd.ProcessState.ExitCode())}))
}

func serveForward(request ssh.NewChannel) {
	var to struct {
		Host       string
		Port       uint32
		Origin     string
		OriginPort uint32
	}
	if ssh.Unmarshal(request.ExtraData(), &to) != nil || to.Host != "127.0.0.1" {
		_ = request.Reject(ssh.Prohibited, "open failed")
		return
	}
	conn, err := net.Dial("tcp", net.JoinHostPort(to.Host, strconv.Itoa(int(to.Port))))
	if err != nil {
		_ = request.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer conn.Close()
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	go func() {
		_, _ = io.Copy(channel, conn)
		channel.Close()
	}()
	_, _ = io.Copy(conn, channel)
}
