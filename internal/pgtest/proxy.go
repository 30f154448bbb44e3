package pgtest

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	chunkSize = 64 << 10
	// chunksInFlight lets a long reply stream while its start is being delayed.
	chunksInFlight = 256
	// terminateMessage is the protocol's Terminate message, which gets no reply.
	terminateMessage = "X\x00\x00\x00\x04"
)

// Proxy is a loopback TCP proxy to a test's database. It counts round trips, and injects latency and faults.
type Proxy struct {
	connString     string
	conns          sync.Map // of *link
	latency        atomic.Int64
	roundTripCount atomic.Int64
	sentByteCount  atomic.Int64
	fault          atomic.Pointer[Fault]
}

// Action is the action that the proxy takes on a round trip.
type Action uint8

// Losing a round trip closes only its own connection.
const (
	Pass Action = iota
	// LoseRequest closes the connection before the server receives the request.
	LoseRequest
	// LoseReply closes the connection after the server has executed the request, so that the client cannot know the outcome.
	LoseReply
)

// Fault decides which round trips are lost. Each connection calls it from a goroutine of its own.
type Fault struct {
	// Choose receives the first bytes of each request, which is held until Choose returns.
	Choose func(request []byte) Action
	// BeforeCut, if set, is called while the client still waits, for example to kill it.
	BeforeCut func()
}

// IsCommit reports whether a request ends a transaction, as pgx sends it.
func IsCommit(request []byte) bool {
	return bytes.HasPrefix(request, []byte("Q\x00\x00\x00\x0bcommit\x00"))
}

// proxyConn is one client's connection.
type proxyConn struct {
	client, server net.Conn
	// isAwaitingReply is true from the first byte of a request to the first byte of its reply.
	isAwaitingReply atomic.Bool
	loseReply       atomic.Pointer[Fault]
}

// NewProxy starts a proxy to a database. It stops on cleanup.
func NewProxy(tb testing.TB, connString string) *Proxy {
	tb.Helper()
	config, err := pgx.ParseConfig(connString)
	requireNoError(tb, err)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	requireNoError(tb, err)
	address, _ := listener.Addr().(*net.TCPAddr)
	p := &Proxy{connString: buildConnString(config, address.IP.String(), address.Port, config.Database)}
	network, target := pgconn.NetworkAddress(config.Host, config.Port)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serveClient(client, network, target)
		}
	}()
	tb.Cleanup(func() {
		requireNoError(tb, listener.Close())
		p.CloseConnections()
	})
	return p
}

// ConnString reaches the database through the proxy.
func (p *Proxy) ConnString() string { return p.connString }

// SetLatency adds d to every round trip, without limiting throughput.
func (p *Proxy) SetLatency(d time.Duration) { p.latency.Store(int64(d)) }

// RoundTrips returns the number of requests that clients sent after connecting or after a reply.
func (p *Proxy) RoundTrips() int64 { return p.roundTripCount.Load() }

// BytesSent counts what clients have sent.
func (p *Proxy) BytesSent() int64 { return p.sentByteCount.Load() }

// SetFault replaces the fault. Nil lets everything pass.
func (p *Proxy) SetFault(f *Fault) { p.fault.Store(f) }

// CloseConnections closes every open connection. New ones are still accepted.
func (p *Proxy) CloseConnections() {
	for key := range p.conns.Range {
		if l, ok := key.(*proxyConn); ok {
			l.closeBoth()
		}
	}
}

func (l *proxyConn) closeBoth() {
	_ = l.client.Close()
	_ = l.server.Close()
}

func (p *Proxy) serveClient(client net.Conn, network, target string) {
	server, err := new(net.Dialer).DialContext(context.Background(), network, target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &proxyConn{client: client, server: server}
	p.conns.Store(l, nil)
	defer p.conns.Delete(l)
	replies := make(chan reply, chunksInFlight)
	go p.forwardRequests(l)
	go p.readReplies(l, replies)
	for r := range replies {
		time.Sleep(time.Until(r.deliverAt))
		_, _ = client.Write(r.data) // if the client is gone, forwardRequests notices
	}
	l.closeBoth()
}

func (p *Proxy) forwardRequests(l *proxyConn) {
	defer l.server.Close()
	buffer := make([]byte, chunkSize)
	for {
		n, err := l.client.Read(buffer)
		if err != nil || !p.inspectRequest(l, buffer[:n]) {
			return
		}
		if _, err := l.server.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// inspectRequest counts data, which a client sent, applies the fault, and reports whether to forward data.
func (p *Proxy) inspectRequest(l *proxyConn, data []byte) bool {
	p.sentByteCount.Add(int64(len(data)))
	if string(data) == terminateMessage || l.isAwaitingReply.Swap(true) {
		return true
	}
	p.roundTripCount.Add(1)
	f := p.fault.Load()
	if f == nil {
		return true
	}
	action := f.Choose(data)
	switch action {
	case LoseRequest:
		f.callBeforeCut()
	case LoseReply:
		l.loseReply.Store(f)
	}
	return action != LoseRequest
}

func (f *Fault) callBeforeCut() {
	if f.BeforeCut != nil {
		f.BeforeCut()
	}
}

type reply struct {
	data      []byte
	deliverAt time.Time
}

func (p *Proxy) readReplies(l *proxyConn, replies chan<- reply) {
	defer close(replies)
	buffer := make([]byte, chunkSize)
	for {
		n, err := l.server.Read(buffer)
		if err != nil {
			return
		}
		if f := l.loseReply.Load(); f != nil {
			f.callBeforeCut()
			return
		}
		l.isAwaitingReply.Store(false)
		replies <- reply{bytes.Clone(buffer[:n]), time.Now().Add(time.Duration(p.latency.Load()))}
	}
}
