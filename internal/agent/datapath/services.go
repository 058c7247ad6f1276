package datapath

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// mostPadding fills a jumbo frame, and is within what TLS and DNS servers take.
const mostPadding = 10_000

// API shakes hands with an API server. The greeting is padded to more than a packet, and
// the server's certificate and key exchange take more than an ordinary one.
func API(ctx context.Context, from Source, to netip.AddrPort, mtu int) error {
	const name, longestProtocol = "kubernetes.default", 255
	filler := slices.Repeat([]string{strings.Repeat("x", longestProtocol)}, min(mtu, mostPadding)/longestProtocol+1)
	config := &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: append(filler, "http/1.1"),
		// Nothing is sent, and whether the certificate is valid is no matter of the network's.
		InsecureSkipVerify: true,
		VerifyConnection: func(s tls.ConnectionState) error {
			if s.PeerCertificates[0].VerifyHostname(name) != nil {
				return AnswerError("an answer that is not an API server's")
			}
			return nil
		},
	}
	return Try(ctx, func(ctx context.Context) error {
		return talk(ctx, from, "tcp", to, func(conn net.Conn) error {
			secured := tls.Client(conn, config)
			defer secured.Close()
			return atFullSize(secured.HandshakeContext(ctx))
		})
	})
}

// DNS looks a name up over UDP, and then over TCP with a query that is padded to more than a packet.
func DNS(ctx context.Context, from Source, server netip.AddrPort, name string, want netip.Addr, mtu int) error {
	q := question{name, want}
	return Try(ctx, func(ctx context.Context) error {
		if err := talk(ctx, from, "udp", server, q.overUDP); err != nil {
			return err
		}
		return talk(ctx, from, "tcp", server, func(conn net.Conn) error { return atFullSize(q.overTCP(conn, min(mtu, mostPadding))) })
	})
}

// question has a whole name, and the address that it must lead to.
type question struct {
	name string
	want netip.Addr
}

const dnsPayload = 1232

func (q question) overUDP(conn net.Conn) error {
	query, err := q.pack(0)
	if err != nil {
		return err
	}
	answer, err := exchange(conn, query, dnsPayload)
	if err != nil {
		return err
	}
	return q.judge(answer)
}

func (q question) overTCP(conn net.Conn, padding int) error {
	query, err := q.pack(padding)
	if err != nil {
		return err
	}
	if _, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(query))), query...)); err != nil {
		return err
	}
	var length uint16
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return err
	}
	answer := make([]byte, length)
	if _, err := io.ReadFull(conn, answer); err != nil {
		return err
	}
	return q.judge(answer)
}

// paddingOption is that of RFC 7830.
const paddingOption = 12

func (q question) pack(padding int) ([]byte, error) {
	name, err := dnsmessage.NewName(q.name + ".")
	if err != nil {
		return nil, err
	}
	kind := dnsmessage.TypeAAAA
	if q.want.Is4() {
		kind = dnsmessage.TypeA
	}
	filler := []dnsmessage.Option{{Code: paddingOption, Data: make([]byte, padding)}}
	options := dnsmessage.Resource{Body: &dnsmessage.OPTResource{Options: filler}}
	if err := options.Header.SetEDNS0(dnsPayload, dnsmessage.RCodeSuccess, false); err != nil {
		return nil, err
	}
	query := dnsmessage.Message{
		Header:      dnsmessage.Header{ID: uint16(rand.Uint32()), RecursionDesired: true},
		Questions:   []dnsmessage.Question{{Name: name, Type: kind, Class: dnsmessage.ClassINET}},
		Additionals: []dnsmessage.Resource{options},
	}
	return query.Pack()
}

func (q question) judge(packet []byte) error {
	var answer dnsmessage.Message
	if answer.Unpack(packet) != nil {
		return AnswerError("an answer that is not DNS")
	}
	for _, record := range answer.Answers {
		switch body := record.Body.(type) {
		case *dnsmessage.AResource:
			if netip.AddrFrom4(body.A) == q.want {
				return nil
			}
		case *dnsmessage.AAAAResource:
			if netip.AddrFrom16(body.AAAA) == q.want {
				return nil
			}
		}
	}
	return AnswerError(fmt.Sprintf("an answer (%s) without the address of %s", strings.TrimPrefix(answer.RCode.String(), "RCode"), q.name))
}
