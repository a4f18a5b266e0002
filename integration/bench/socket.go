//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// socketAgent is an agent whose turns come over a WebSocket. The gateway is sent only
// what is new, and sends the provider all of it. The proxy is posted all of it.
func socketAgent(size int) workload {
	w := agent(script.Responses, size)
	w.name = fmt.Sprintf("%d KB agent, a turn on a socket", size>>10)
	w.overSocket = true
	w.limit = 1.5
	return w
}

// A clientSocket is one client's WebSocket to the gateway.
type clientSocket struct {
	conn *websocket.Conn

	// prewarmed is the id of the response that holds its conversation.
	prewarmed string
}

// dial opens a socket, and gives it the conversation of a request.
func (s *server) dial(request string) (*clientSocket, error) {
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + clientKey}}}
	conn, _, err := websocket.Dial(context.Background(), "ws://"+s.Address+"/up"+script.Responses.Path(), options)
	if err != nil {
		return nil, err
	}
	c := &clientSocket{conn: conn}
	response, err := c.turn(`"generate":false,` + request[1:len(request)-1])
	if err != nil {
		c.close()
		return nil, err
	}
	c.prewarmed = response.Get("id").Str
	return c, nil
}

func (c *clientSocket) close() { _ = c.conn.CloseNow() }

// turn sends a response.create with those members, and returns its finished response.
func (c *clientSocket) turn(members string) (gjson.Result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	err := c.conn.Write(ctx, websocket.MessageText, []byte(`{"type":"response.create","store":false,`+members+"}"))
	for err == nil {
		var frame []byte
		_, frame, err = c.conn.Read(ctx)
		switch gjson.GetBytes(frame, "type").Str {
		case "response.completed":
			return gjson.GetBytes(frame, "response"), nil
		case "error":
			err = fmt.Errorf("a turn failed: %.300s", frame)
		}
	}
	return gjson.Result{}, err
}

// ask continues the socket's conversation by one message, and checks the answer. Each
// turn continues the same response, so the conversation keeps its size.
func (c *clientSocket) ask(want string) error {
	response, err := c.turn(fmt.Sprintf(`"model":"combo","previous_response_id":%q,"input":[%s]`, c.prewarmed, lastMessage))
	if err == nil && strings.TrimSpace(response.Get("output.0.content.0.text").Str) != want {
		return fmt.Errorf("wrong answer on a socket: %.300s", response.Raw)
	}
	return err
}

// socketRound is round for a workload over sockets. Their opening is not measured.
func (b *bench) socketRound(s *server, w workload) (cost, error) {
	want := script.Responses.Read(true, w.reply.Body()).Text
	var sockets []*clientSocket
	for range w.clients {
		c, err := s.dial(w.request)
		if err != nil {
			return cost{}, err
		}
		defer c.close()
		sockets = append(sockets, c)
	}

	return s.measure(w, func(client int) (time.Duration, error) {
		began := time.Now()
		err := sockets[client].ask(want)
		return time.Since(began), err
	})
}

// checkIdleSockets prints the memory that a socket holds after one small turn. It fails
// if that is more than the manual says.
func (b *bench) checkIdleSockets() error {
	if !b.chosen.MatchString("idle sockets") {
		return nil
	}
	const sockets, limit = 2000, 80 << 10
	s, err := b.start(b.gatewaySite(""))
	if err != nil {
		return err
	}
	defer s.Stop()
	w := stream(script.Responses, 1)
	b.upstream.Set(script.Always(w.reply), "up")

	before, err := s.memory()
	if err != nil {
		return err
	}
	for range sockets {
		c, err := s.dial(w.request)
		if err != nil {
			return err
		}
		defer c.close()
		if err := c.ask(words(1)); err != nil {
			return err
		}
	}
	during, err := s.memory()
	if err != nil {
		return err
	}
	each := float64(during-before) / sockets
	fmt.Printf("\nIdle sockets: each of %d holds %.1f KB after a turn of 1 KB; the limit is %d KB\n", sockets, each/1024, limit>>10)
	if each > limit {
		return errors.New("an idle socket holds more than its limit")
	}
	return nil
}
