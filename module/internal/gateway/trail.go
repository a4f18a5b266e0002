package gateway

import (
	"encoding/hex"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/caddycombo/caddy-combo/module/internal/diagnostics"
	"github.com/caddycombo/caddy-combo/module/internal/receipt"
)

// A RefusalLog logs refused requests, at a rate that a flood of them cannot raise.
// Its zero value is not ready to use; see NewRefusalLog.
type RefusalLog struct {
	// Strangers can send bad keys, and must not use up the room for clients' mistakes.
	keys, requests limitedLog
}

// NewRefusalLog returns a log that takes bursts of 20 lines of each kind, and then one a second.
func NewRefusalLog() *RefusalLog {
	l := new(RefusalLog)
	l.keys.limiter = rate.NewLimiter(1, 20)
	l.requests.limiter = rate.NewLimiter(1, 20)
	return l
}

type limitedLog struct {
	limiter  *rate.Limiter
	unlogged atomic.Int64 // lines left out since the last one
}

func (l *limitedLog) write(logger *zap.Logger, message string, fields ...zap.Field) {
	if !l.limiter.Allow() {
		l.unlogged.Add(1)
		return
	}
	if unlogged := l.unlogged.Swap(0); unlogged > 0 {
		fields = append(fields, zap.Int64("not_logged", unlogged))
	}
	logger.Info(message, fields...)
}

// keyDigits returns the digits by which logs and receipts name the request's client
// key, or "" if it has none.
func (x *exchange) keyDigits() string {
	if x.key.text == "" {
		return ""
	}
	return hex.EncodeToString(x.key.hash[:receipt.KeyDigits/2])
}

// remoteIP returns the client's address, as Caddy's trusted_proxies option finds it.
func (x *exchange) remoteIP() string {
	r := x.inbound.Request
	if ip, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string); ip != "" {
		return ip
	}
	ip, _, _ := net.SplitHostPort(r.RemoteAddr) // A Unix socket has no address.
	return ip
}

// logRefusedKey logs a request that had no good client key.
func (x *exchange) logRefusedKey(why string) {
	x.gateway.RefusalLog.keys.write(x.gateway.Logger, "client key refused",
		zap.String("reason", why), zap.String("key", x.keyDigits()), zap.String("remote_ip", x.remoteIP()))
}

// noteModel keeps the name of the model that was asked for, in case of a refusal. It
// is copied so that it does not keep the request's whole body in memory.
func (x *exchange) noteModel(name string) {
	const longest = 256
	if len(name) <= longest {
		x.model = strings.Clone(name)
	}
}

// noteRefusal gives a receipt to a client's request that is refused before any combo
// is asked, so that it has a trace id and an operator can find it.
func (x *exchange) noteRefusal(f refusal) {
	g, r := x.gateway, x.newReceipt(x.operation, "")
	r.Status, r.TerminalReason, r.Duration = f.status, f.code, time.Since(r.Start)
	r.Attempts = []*receipt.Attempt{}
	x.w.Header().Set(diagnostics.TraceHeader, r.Trace)

	// The name is the client's text, which may be anything, even a key. It is shown
	// only if it looks like a model's.
	if matchable.MatchString(x.model) && x.model != x.key.text && !g.Redact.Finds(x.model) {
		r.Asked = x.model
	}
	g.RefusalLog.requests.write(g.Logger, "request refused",
		zap.String("trace", r.Trace), zap.Int("status", r.Status), zap.String("reason", r.TerminalReason),
		zap.String("model", r.Asked), zap.String("client", r.Client), zap.String("key", r.Key), zap.String("remote_ip", r.RemoteIP))
	g.Receipts.Begin(r)
	x.keep(r)
}

// keep gives an ended request's receipt to those who keep it for an operator.
func (x *exchange) keep(r *receipt.Receipt) {
	x.gateway.Receipts.Add(r)
	x.gateway.History.Add(x.gateway.Site, r)
}
