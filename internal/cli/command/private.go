package command

import (
	"fmt"
	"io"
	"os"
)

// KeepPrivate makes the file that out is redirected to, if any, private to its owner. The usual umask lets others read it.
func KeepPrivate(out io.Writer) error {
	file, ok := Exact(out).(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if shared := info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0; !shared {
		return nil
	}
	if err := file.Chmod(info.Mode().Perm() &^ 0o077); err != nil {
		return fmt.Errorf("others can read the file that the output goes to, and that cannot be changed: %w", err)
	}
	return nil
}
