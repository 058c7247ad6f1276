package cli

import (
	"fmt"
	"io"
	"os"
)

// keepPrivate takes a file that output is redirected to away from group and others, whom a usual umask lets read it.
func keepPrivate(out io.Writer) error {
	file, ok := exact(out).(*os.File)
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
