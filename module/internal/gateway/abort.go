package gateway

import (
	"crypto/tls"
	"net"
	"net/http"
)

// abort ends the request with a broken connection, so that a body which was cut, and
// has no way to say so, does not look whole. It does not return.
func (x *exchange) abort() {
	// In HTTP/1.0, which nginx may speak to us, closing the connection is the proper end of a body.
	if !x.inbound.Request.ProtoAtLeast(1, 1) {
		resetConnection(x.w)
	}
	panic(http.ErrAbortHandler)
}

// resetConnection closes a response's connection, with a reset if it is TCP.
func resetConnection(w http.ResponseWriter) {
	// A wrapper of the writer may wrap the connection too, and so hide what it is.
	for {
		wrapper, wraps := w.(interface{ Unwrap() http.ResponseWriter })
		if !wraps {
			break
		}
		w = wrapper.Unwrap()
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // It fails only if the connection is broken already.
	}
	_ = conn.Close()
}
