// Command workload is the program that test pods run.
//
//	workload [serve]   answer HTTP on port 8080 with the host name
//	workload get URL   print the body of a successful response
//	workload cat FILE  print a file
//	workload install FILE TEXT  write a file, then serve
//	workload write MAP patch a ConfigMap ten times a second, and print each result
//	workload poll URL  get the URL ten times a second, and print each result
//	workload lookup NAME...   look the names up ten times a second, with no retry, and print each result
//	workload txt NAME...      print the TXT records of each name
//	workload sink ADDRESS...  take in TCP streams, and answer each with its length
//	workload dial ADDRESS...  print "open" or "shut" for each address
//	workload knock ADDRESS    connect a hundred times a second, and print each result
//	workload stream ADDRESS DURATION     send to a sink, and print the Mbit/s that arrived
//	workload reconnect ADDRESS DURATION  connect again and again, and print how often a second
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const timeout = 5 * time.Second

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "workload:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	switch {
	case len(args) == 0, len(args) == 1 && args[0] == "serve":
		listener, err := net.Listen("tcp", ":8080")
		if err != nil {
			return err
		}
		return serve(ctx, listener, out)
	case len(args) == 3 && args[0] == "install":
		if err := os.WriteFile(args[1], []byte(args[2]), 0o600); err != nil {
			return err
		}
		return run(ctx, nil, out)
	case len(args) == 2 && args[0] == "get":
		return get(ctx, args[1], out)
	case len(args) == 2 && args[0] == "cat":
		return cat(args[1], out)
	case len(args) == 2 && args[0] == "write":
		write(ctx, args[1], out)
		return nil
	case len(args) == 2 && args[0] == "poll":
		repeat(ctx, out, func(ctx context.Context, _ int64) error { return get(ctx, args[1], io.Discard) })
		return nil
	case len(args) > 1 && args[0] == "lookup":
		repeat(ctx, out, func(ctx context.Context, _ int64) error { return lookUp(ctx, args[1:]) })
		return nil
	case len(args) > 1 && args[0] == "txt":
		return printTexts(ctx, args[1:], out)
	case len(args) > 1 && args[0] == "sink":
		return sinkAt(ctx, args[1:])
	case len(args) > 1 && args[0] == "dial":
		dial(ctx, args[1:], out)
		return nil
	case len(args) == 2 && args[0] == "knock":
		knock(ctx, args[1], out)
		return nil
	case len(args) == 3 && args[0] == "stream":
		return printRate(ctx, stream, args[1], args[2], out)
	case len(args) == 3 && args[0] == "reconnect":
		return printRate(ctx, reconnect, args[1], args[2], out)
	}
	return errors.New("usage: workload [serve] | get URL | cat FILE | install FILE TEXT | write CONFIGMAP | poll URL |\n" +
		"  lookup NAME... | txt NAME... |\n" +
		"  sink ADDRESS... | dial ADDRESS... | knock ADDRESS | stream ADDRESS DURATION | reconnect ADDRESS DURATION")
}

// serve answers until ctx ends, then finishes the requests in flight.
func serve(ctx context.Context, listener net.Listener, out io.Writer) error {
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	logger := log.New(out, "", log.LstdFlags)
	server := &http.Server{
		ReadHeaderTimeout: timeout,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			logger.Printf("%s %s from %s", r.Method, r.URL.RequestURI(), r.RemoteAddr)
			fmt.Fprintln(w, hostname)
		}),
	}
	logger.Printf("%s serving on %s", hostname, listener.Addr())
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 2*timeout)
	defer cancel()
	return server.Shutdown(grace)
}

func get(ctx context.Context, url string, out io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: timeout, Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	_, err = io.Copy(out, response.Body)
	return err
}

func cat(path string, out io.Writer) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(out, file)
	return err
}
