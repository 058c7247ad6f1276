package agentapi

import "errors"

// The error of a login wraps these to say how far it came.
var (
	// ErrJumpHost says that the login ended at a jump host, before the host itself was tried.
	ErrJumpHost = errors.New("the jump host failed")
	// ErrPortClosed comes with ErrUnreachable if the host itself turned the connection away.
	ErrPortClosed = errors.New("the SSH port is closed")
	// ErrHostKey says that the host's key is not trusted.
	ErrHostKey = errors.New("the host key is not trusted")
	// ErrLogin says that no SSH session came about, for this or any other reason.
	ErrLogin = errors.New("the login failed")
	// ErrSudo says that the user could log in, and cannot become root.
	ErrSudo = errors.New("sudo failed")
)
