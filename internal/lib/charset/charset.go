// Package charset is the one place where the bytes of a user's file become text.
package charset

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns UTF-8 without a byte-order mark. Data is UTF-16 only if its mark says so.
// Line ends stay as they are, since the parser of every format takes both LF and CRLF.
func Decode(data []byte) []byte {
	// The decoder cannot fail: it turns a broken UTF-16 unit into U+FFFD.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text
}
