package socket

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/caddycombo/caddy-combo/module/internal/slot"
)

const (
	// maxIdle is how long a socket stays open with no turn.
	maxIdle = 10 * time.Minute

	// maxAge is the age at which a socket takes no more turns, as Open Responses
	// specifies. Whatever authenticates ahead of the gateway sees only handshakes.
	maxAge = time.Hour

	// recheckEvery is how often an idle socket asks whether its key is still good. Nothing
	// signals that a key has expired, or that a stored key has been revoked.
	recheckEvery = 5 * time.Second

	// maxQueued is how many frames are read ahead of their turns.
	maxQueued = 8
)

// A Host is the gateway, as one client's socket needs it.
type Host interface {
	// Admitted reports whether the client's key is still good.
	Admitted() bool

	// Post serves a request with that body, of that size, as if the client had posted it.
	Post(ctx context.Context, w ResponseWriter, body io.Reader, size int64) error

	// MayAsk reports whether the client may ask for that model.
	MayAsk(model string) bool

	// Keeps reports whether the gateway has stored the client's response of that id.
	Keeps(id string) bool

	// Knows reports whether the gateway, or a provider as far as it knows, has stored it.
	Knows(id string) bool
}

// A ResponseWriter takes the reply to a turn's POST.
type ResponseWriter interface {
	http.ResponseWriter

	// UseStatus gives it a way to learn the status of an error that comes within a stream.
	UseStatus(status func() int)
}

// Limits bound what a socket reads and holds.
type Limits struct {
	// MaxSize is the largest frame.
	MaxSize int64

	// Timeout is how long a frame may take to arrive, and Silence the longest pause in it.
	Timeout time.Duration
	Silence time.Duration

	// Room is an empty share of max_buffered that is the client's.
	Room *slot.Share
}

// A socket is one client's connection.
type socket struct {
	group  *Group
	host   Host
	limits Limits
	opened time.Time

	conn *websocket.Conn
	wire wire

	// ctx ends when the client has left, or cannot be written to.
	ctx    context.Context
	hangUp context.CancelFunc

	// frames has those that wait for their turns. The reader closes it.
	frames chan *frame

	// recheck is signalled when the socket may have to close.
	recheck chan struct{}

	// sent counts the events of the latest turn.
	sent atomic.Int64

	// conversation is used only by the goroutine that takes the turns.
	conversation conversation
}

// Serve accepts a handshake, and serves the socket until it closes. The caller has
// checked the client's key and its Origin.
func (g *Group) Serve(w http.ResponseWriter, r *http.Request, host Host, limits Limits) {
	s := &socket{
		group:        g,
		host:         host,
		limits:       limits,
		opened:       time.Now(),
		frames:       make(chan *frame, maxQueued),
		recheck:      make(chan struct{}, 1),
		conversation: newConversation(limits),
	}

	// Compression is left off, since its state would take far more memory than the socket.
	conn, err := websocket.Accept(wireTap{ResponseWriter: w, wire: &s.wire}, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return // Accept has told the client what is wrong with its handshake.
	}
	conn.SetReadLimit(-1) // The library would close the socket, and we refuse only the frame.
	s.conn = conn
	s.ctx, s.hangUp = context.WithCancel(r.Context())

	g.add(s)
	var reader sync.WaitGroup
	reader.Go(s.readFrames)
	defer func() {
		s.hangUp()
		_ = conn.CloseNow() // It may be closed already.
		reader.Wait()
		for unserved := range s.frames {
			unserved.release()
		}
		s.conversation.forget()
		g.remove(s)
	}()
	s.takeTurns()
}

// takeTurns serves one frame after another, until the socket is to close.
func (s *socket) takeTurns() {
	idle := time.NewTimer(maxIdle)
	defer idle.Stop()
	tick := time.NewTicker(recheckEvery)
	defer tick.Stop()
	for s.staysOpen() {
		select {
		case f, open := <-s.frames:
			if !open || !s.takeTurn(f) {
				return
			}
			idle.Reset(maxIdle)
		case <-s.recheck:
			continue
		case <-tick.C:
			continue
		case <-idle.C:
			s.close(websocket.StatusNormalClosure, "The socket has been idle for ten minutes")
			return
		}
	}
}

// takeTurn serves a frame, and reports whether the socket is still open.
func (s *socket) takeTurn(f *frame) bool {
	s.group.Turns.begin()
	defer s.group.Turns.end()
	defer f.release()

	// The key may have been withdrawn since it was last looked at.
	if !s.staysOpen() {
		return false
	}
	if time.Since(s.opened) >= maxAge {
		s.newReply().fail(tooOld)
		s.close(websocket.StatusNormalClosure, "The socket has been open for an hour")
		return false
	}
	s.serveFrame(f)
	return true
}

// staysOpen reports whether the socket may take another turn. If not, it closes it.
func (s *socket) staysOpen() bool {
	switch {
	case s.ctx.Err() != nil:
		return false
	case s.group.closing.Load():
		s.close(websocket.StatusServiceRestart, "The gateway is reloading or stopping")
		return false
	case !s.host.Admitted():
		s.close(websocket.StatusPolicyViolation, "The client key is no longer valid")
		return false
	}
	return true
}

func (s *socket) close(code websocket.StatusCode, reason string) {
	_ = s.conn.Close(code, reason) // Many clients leave without answering.
}

// send writes one frame. If it cannot, the client is taken to have left.
func (s *socket) send(event []byte) {
	// The wire has the deadlines, which costs less than a context for each frame.
	if s.conn.Write(context.Background(), websocket.MessageText, event) != nil {
		s.hangUp()
	}
}
