package fleet

import (
	"io"
	"net"
	"slices"
	"time"
)

// lateReader is a connection whose reads come from a delay line.
type lateReader struct {
	net.Conn
	line *io.PipeReader
}

func (c lateReader) Read(p []byte) (int, error) { return c.line.Read(p) }

func (c lateReader) Close() error {
	_ = c.line.Close() // It cannot fail.
	return c.Conn.Close()
}

// delayed makes all that is read from conn come late. The other end can go on writing meanwhile.
func delayed(conn net.Conn, by time.Duration) net.Conn {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 4096)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 32<<10)
		for n, err := conn.Read(buffer); err == nil; n, err = conn.Read(buffer) {
			chunks <- chunk{slices.Clone(buffer[:n]), time.Now().Add(by)}
		}
	}()
	line, feed := io.Pipe()
	go func() {
		defer feed.Close()
		for c := range chunks {
			<-time.After(time.Until(c.due))
			_, _ = feed.Write(c.data) // The reader may have gone.
		}
	}()
	return lateReader{conn, line}
}
