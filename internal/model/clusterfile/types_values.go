package clusterfile

// Value is text given in place, or a secret.
type Value struct {
	Text   string  `json:"text,omitempty"`
	Secret *Secret `json:"secret,omitempty"`
}

// Secret refers to a value that the file does not hold.
type Secret struct {
	// The environment variable that holds the value. It is an error if it is unset or empty.
	Env string `json:"env,omitempty"`
	// The local file that holds the value. For a passphrase, password, variable or chart value, it may be UTF-16, and
	// loses its byte-order mark and one trailing newline. A file's content stays exact.
	File string `json:"file,omitempty"`

	// written is File as the cluster file has it, once Resolve has made File absolute.
	written string
	value   string
	missing error
}
